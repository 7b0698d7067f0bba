import type { PGlite } from '@electric-sql/pglite';
import { queryNow } from './query-now.js';

/** How long after a request to check what is due. An idle database is not checked. */
const DELAY_MS = 1_000;

/** The most write-ahead log that a start after a crash should have to replay. */
const CHECKPOINT_BYTES = 16 * 1024 * 1024;

/** PostgreSQL's own tables have lower ids. */
const FIRST_USER_OID = 16384;

/** The statements that are due, by autovacuum's own heuristics. `pg_stat_all_tables` would take three times as long. */
const DUE = `
  select format('vacuum %s', oid::regclass) from pg_class where relkind in ('r', 't', 'm')
    and (pg_stat_get_dead_tuples(oid) > 1000 + pg_stat_get_live_tuples(oid) / 5
      or pg_stat_get_ins_since_vacuum(oid) > 100000 + pg_stat_get_live_tuples(oid) / 2)
  union all
  select format('analyze %s', oid::regclass) from pg_class where relkind in ('r', 'm') and oid >= ${FIRST_USER_OID}
    and pg_stat_get_mod_since_analyze(oid) > 1000 + pg_stat_get_live_tuples(oid) / 2
  union all
  select 'checkpoint' from pg_control_checkpoint()
    where pg_current_wal_lsn() - redo_lsn > ${CHECKPOINT_BYTES}`;

/**
 * Vacuums and checkpoints, which PostgreSQL leaves to background processes that PGlite doesn't have.
 * There is only one backend, so this runs between the server's transactions and never inside one.
 */
export class Maintenance {
  #timer: NodeJS.Timeout | undefined;
  #idle = true;
  #due = false;

  constructor(private readonly pglite: PGlite) {}

  /** Notes a request, and whether it left the backend outside any transaction. */
  afterRequest(idle: boolean): void {
    this.#idle = idle;
    this.#runIfDue();
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#due = true;
      this.#runIfDue();
    }, DELAY_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #runIfDue(): void {
    if (!this.#due || !this.#idle) return;
    this.#due = false;
    this.#query('select pg_stat_force_next_flush()');
    for (const statement of this.#query(DUE)) this.#query(statement);
  }

  /** A statement that fails, as on a full disk, is still due the next time. */
  #query(statement: string): string[] {
    try {
      return queryNow(this.pglite, statement);
    } catch {
      return [];
    }
  }
}
