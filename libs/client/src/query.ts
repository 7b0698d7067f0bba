import { Subject, type Observable, type Subscription } from 'rxjs';
import { equal, fingerprint, type JsonObject, type RawState } from '#engine';
import {
  QUERY_LIMITS,
  TurnbackError,
  type IdsQuery,
  type IndexQuery,
  type Query,
  type QueryWindow,
  type Row,
} from '#protocol';
import { observe, type Channel } from './channel.js';
import { changedIds } from './view.js';

type Records = RawState[string];

/** A query's rows, and what they were read from. */
interface Shown<R> {
  readonly rows: readonly Row<R>[];
  readonly more: boolean;
  readonly sync?: Channel['sync'];
  readonly records?: Records;
  readonly window?: QueryWindow;
  readonly query?: object;
}

const NOTHING: Shown<never> = { rows: [], more: false };
const NO_RECORDS: Records = {};

/** The window of a query whose records are all there anyway. */
const WHOLE: QueryWindow = {};

/** A live list of records, with the pending commands on top. Get one from `stream.query`. */
export class LiveQuery<R = JsonObject> {
  /** Emits once the rows are loaded, and whenever they change. Unchanged rows keep their identity. */
  readonly rows$: Observable<readonly Row<R>[]>;

  /** Queries that differ only in their limit share a name, and so a window. */
  private readonly name: string;
  /** The window of a query that doesn't fit the kind. It is never sent. */
  private readonly refused?: QueryWindow;
  private query: Partial<IndexQuery & IdsQuery>;
  private shown: Shown<R> = NOTHING;
  private readonly rowsByRecord = new WeakMap<object, Row<R>>();
  private readonly changes = new Subject<void>();
  private readonly subscription?: Subscription;

  constructor(
    private readonly channel: Channel,
    query: Query,
  ) {
    const { kind, partial } = channel;
    const { limit, ...rest } = (this.query = JSON.parse(JSON.stringify({ ...query })) as IndexQuery);
    // Without the kind, only the server can check a query, or read an index.
    const fault = kind
      ? kind.prediction.queryFault(kind, query, QUERY_LIMITS.most)
      : !partial && !this.query.ids && 'Open the stream with its kind to query an index';
    if (fault) this.refused = { error: { code: 'invalid', detail: fault } };
    this.name = fingerprint(rest);
    if (!fault) this.setLimit(limit ?? QUERY_LIMITS.usual);
    this.subscription = channel.changes.subscribe(this.changes);
    let started = false;
    this.rows$ = observe(this.changes, () => {
      started ||= this.loaded;
      return started ? this.rows : undefined;
    });
  }

  /** In the index's order. Until they are loaded it is empty, or offline has those that the device holds. */
  get rows(): readonly Row<R>[] {
    return this.read().rows;
  }

  /** Whether more rows follow. */
  get more(): boolean {
    return this.read().more;
  }

  /** Whether the rows up to its limit are there, if only from storage. */
  get loaded(): boolean {
    const { window } = this;
    return !!window && !window.error && (!window.last || window.limit! >= this.query.limit!);
  }

  /** Why it can't be answered. */
  get error(): QueryWindow['error'] {
    return this.window?.error ?? this.channel.sync?.error;
  }

  /** Resolves to the rows once they are loaded. Rejects if the server won't give them, or the query is closed first. */
  async ready(): Promise<readonly Row<R>[]> {
    await this.channel.until(() => {
      const { error } = this.window ?? WHOLE;
      if (error) throw TurnbackError.from(error);
      if (this.loaded) return true;
      if (this.subscription!.closed) throw new TurnbackError('unavailable', 'The query was closed');
      return this.channel.raiseRefusal();
    });
    return this.rows;
  }

  /** Changes how many rows it holds. `ready` then waits for any that are missing. */
  setLimit(limit: number): void {
    if (!Number.isInteger(limit) || limit < 1 || limit > QUERY_LIMITS.most)
      throw new TurnbackError('invalid', `A limit must be a whole number from 1 to ${QUERY_LIMITS.most}`);
    if (!this.query.ids) this.query = { ...this.query, limit };
    if (!this.subscription?.closed) this.channel.setQuery(this, [this.name, this.query as Query]);
  }

  /** Lets go of its records, and completes `rows$`. */
  close(): void {
    this.subscription!.unsubscribe();
    this.changes.complete();
    this.channel.setQuery(this);
  }

  private get window(): QueryWindow | undefined {
    const { sync, kind } = this.channel;
    if (this.refused ?? !sync?.replica.cursor.seq) return this.refused;
    const { collection, ids, include } = this.query;
    const records = !include && Array.isArray(ids) && sync!.replica.state(kind)![collection!];
    const isHeld = () => !sync!.held || (records && ids.every((id) => records[id]));
    return sync!.held?.window(this.name) ?? (isHeld() ? WHOLE : undefined);
  }

  private read(): Shown<R> {
    const { channel, query } = this;
    const { kind, sync, connection } = channel;
    // Offline, the held records stand in for a missing window, and go on doing so until it arrives.
    const readsHeld = connection.state === 'offline' || (!query.ids && this.shown.window === WHOLE);
    const window = this.window ?? (readsHeld ? WHOLE : undefined);
    const state = sync?.replica.state(kind);
    if (!state || window?.error || sync !== this.shown.sync) this.shown = { ...NOTHING, sync };
    const { shown } = this;
    // The answer to an earlier `close` may take the window away for a moment.
    if (!state || !window || window.error) return shown;

    const { group = null, limit, reverse } = query;
    const { ids = query.ids, last } = window;
    const index = kind?.indexes[query.index!];
    const records = state[(window.collection ?? query.collection ?? index?.of)!] ?? NO_RECORDS;
    const isSameQuery = window === shown.window && query === shown.query;
    if (isSameQuery && records === shown.records) return shown;
    const rowFor = (id: string) => {
      const record = records[id]!;
      const row = this.rowsByRecord.get(record) ?? { id, record: record as R };
      this.rowsByRecord.set(record, row);
      return row;
    };
    const named = new Set(ids);
    const placeIn = (among: Records, id: string) => {
      const row = ids
        ? among[id] && named.has(id) && { group, order: '' }
        : kind!.prediction.rowOf(index!, id, among[id]);
      return row && row.group === group ? row.order : undefined;
    };

    let { rows, more } = shown;
    const changed = isSameQuery && changedIds(shown.records!, records);
    if (changed && changed.every((id) => placeIn(shown.records!, id) === placeIn(records, id))) {
      const edited = new Set(changed.filter((id) => placeIn(records, id) !== undefined));
      if (edited.size) rows = rows.map((row) => (edited.has(row.id) ? rowFor(row.id) : row));
    } else {
      const found = [...named].filter((id) => records[id]);
      const all = ids || !index ? [] : sync!.replica.rows(kind!, query.index!, group);
      for (let at = 0, row; found.length <= limit! && (row = all[reverse ? all.length - ++at : at++]);) {
        // A record past the window's end is held for some other reason, and those before it may be missing.
        if (last && kind!.prediction.compareRows(row, last) === (reverse ? -1 : 1)) break;
        found.push(row.id);
      }
      rows = found.slice(0, limit).map(rowFor);
      more = !!last || found.length > rows.length;
    }
    if (equal(rows, shown.rows)) rows = shown.rows;
    return (this.shown = { rows, more, sync, records, window, query });
  }
}
