import { sql, type Kysely } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Pool } from 'pg';
import { atMost } from '../cache-size.js';
import { Batcher } from '../batcher.js';
import type { Tables } from '../tables.js';
import { countShards } from './layout.js';
import { askServers } from './servers.js';
import { Workers } from './workers.js';

/** The key of a single database's only row in `turnback.shards`. */
const ONLY_SHARD = '';

/**
 * Which streams share a shard, as Citus tells. It is used only to group work: Citus does the routing, and a stream's shard
 * stays the same when that moves to another worker.
 */
export class Shards {
  private readonly keysOfStreams = new LRUCache<string, string>(atMost(200_000));
  private readonly lookups = new Batcher(
    (streams: string[]) => this.lookUp(streams),
    () => 1 / 5000,
  );

  /** `keys` has the key of each shard's row in `turnback.shards`, by Citus's id. It is empty in a single database. */
  private constructor(
    private readonly db: Kysely<Tables>,
    private readonly keys: ReadonlyMap<string, string>,
    private readonly workers?: Workers,
  ) {}

  static async open(db: Kysely<Tables>, pool: Pool): Promise<Shards> {
    if (!(await countShards(db))) return new Shards(db, new Map());
    await requireReadCommitted(db);
    const { rows } = await sql<{ stream: string }>`select stream from turnback.shards`.execute(db);
    const keys = rows.map(({ stream }) => stream);
    const ids = await idsOf(db, keys);
    return new Shards(db, new Map(ids.map((id, at) => [id, keys[at]!])), new Workers(pool, keys));
  }

  /** The same, asking through a transaction. */
  through(tx: Kysely<Tables>): Shards {
    return this.isCluster ? new Shards(tx, this.keys) : this;
  }

  get isCluster(): boolean {
    return this.keys.size > 0;
  }

  get count(): number {
    return this.keys.size || 1;
  }

  /** Runs work on a stream's shard, whose key it is given. Rejects if that worker has gone silent. */
  on<T>(stream: string, work: (shard: string) => Promise<T>): Promise<T> {
    return this.withKey(stream, (shard) => this.guard(shard, () => work(shard)));
  }

  /** A `Batcher` for each shard, so that a batch needs one worker, and a worker that is down fails only its own. */
  batching<In, Out>(
    run: (items: In[], shard: string) => Promise<Out[]>,
    weight: (item: In) => number,
  ): (stream: string, item: In) => Promise<Out> {
    const batchers = new Map<string, Batcher<In, Out>>();
    for (const shard of this.isCluster ? this.keys.values() : [ONLY_SHARD])
      batchers.set(shard, new Batcher((items) => this.guard(shard, () => run(items, shard)), weight));
    return (stream, item) => this.withKey(stream, (shard) => batchers.get(shard)!.add(item));
  }

  /** Calls `use` with the key of a stream's shard: at once, if that is known. */
  private withKey<T>(stream: string, use: (shard: string) => Promise<T>): Promise<T> {
    const known = this.isCluster ? this.keysOfStreams.get(stream) : ONLY_SHARD;
    return known === undefined ? this.lookups.add(stream).then(use) : use(known);
  }

  private guard<T>(shard: string, work: () => Promise<T>): Promise<T> {
    return this.workers ? this.workers.guard(shard, work) : work();
  }

  private async lookUp(streams: string[]): Promise<string[]> {
    return (await idsOf(this.db, streams)).map((id, at) => {
      const key = this.keys.get(id);
      if (key === undefined) throw new Error(`The shard ${id} is newer than this node. Restart the node`);
      this.keysOfStreams.set(streams[at]!, key);
      return key;
    });
  }
}

/** A lone statement runs at its worker's default level, whatever `isolation.ts` sets on the coordinator. */
async function requireReadCommitted(db: Kysely<Tables>): Promise<void> {
  for (const [worker, level] of await askServers(
    db,
    `select current_setting('default_transaction_isolation')`,
  )) {
    if (worker && level !== 'read committed')
      throw new Error(
        `The worker ${worker} has default_transaction_isolation = ${level}, and Turnback needs read committed`,
      );
  }
}

/** The coordinator answers this by itself. */
async function idsOf(db: Kysely<Tables>, streams: readonly string[]): Promise<string[]> {
  const { rows } = await sql<{ id: string }>`
    select get_shard_id_for_distribution_column('turnback.shards', stream)::text as id
    from unnest(${streams}::text[]) with ordinality as asked (stream, place) order by place`.execute(db);
  return rows.map(({ id }) => id);
}
