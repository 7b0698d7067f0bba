/**
 * What a device holds of a stream that it opened with `sync: 'queries'`, in memory and in storage. Each record,
 * window, history and history entry is an item with a key of its own, so a change costs only what it touches.
 *
 * Tabs hold different records, so each stores its items under its own lane. A new client starts from the items
 * of all lanes, and deletes those of closed tabs.
 */
import {
  byRecord,
  equal,
  fingerprint,
  isTextEdit,
  patched,
  pathOf,
  type Fact,
  type JsonObject,
  type Patch,
} from '#engine';
import type { Query, QueryWindow, Rows, SentHistory, Subscribe } from '#protocol';
import { addTo, ROWS } from '#protocol/sketch';
import { CACHE } from './cache.js';
import type { OutboxLocks } from './outbox-locks.js';
import type { PartialReplica } from './partial-replica.js';
import type { Checkpoint } from './replica.js';
import { keyOf, type JsonStore } from './storage.js';

/** The first character of an item's key. A record's key is its path. */
const [RECORD, WINDOW, HISTORY, ENTRY] = ['/', '?', '@', '#'] as const;

/** A keystroke doesn't store its whole record. Up to `MAX_EDITS` operations are stored beside it, under this prefix. */
const EDITS = '+';
const MAX_EDITS = 30;

const FIRST_WIDTH = 8;
/** A sketch takes as many bytes as the fingerprints of this many records, for each cell in a row. */
const RECORDS_PER_WIDTH = 9;

export type Queries = Readonly<Record<string, Query>>;
type StoredWindow = QueryWindow & { readonly query: Query };

/** One lane's items, and the position in the log that they are true at. */
interface Lane {
  readonly keys: string[];
  readonly items: Map<string, unknown>;
  head?: Checkpoint;
}

export class Held {
  /** The queries that the server was last asked for. */
  asked: Queries = {};
  /** That of the next sketch. The server asks for a wider one if much has changed. */
  width = FIRST_WIDTH;
  private readonly items = new Map<string, unknown>();
  private readonly prefix: string;

  constructor(
    private readonly replica: PartialReplica,
    private readonly store: JsonStore,
    private readonly locks: OutboxLocks,
    stream: string,
  ) {
    this.prefix = CACHE + keyOf(locks.user, stream);
  }

  /** The queries whose windows it holds. */
  get queries(): Queries {
    const windows = this.all<StoredWindow>(WINDOW);
    return Object.fromEntries(windows.map(([key, { query }]) => [key.slice(1), query]));
  }

  /** The fingerprints of its records and entries, so that the server sends only what differs. */
  get have(): Pick<Subscribe, 'have' | 'sketch'> {
    const records = this.all(RECORD).map(fingerprint);
    const entries = this.all(ENTRY).map(([key]) => key.slice(1));
    let sketch: number[] | undefined;
    if (records.length > this.width * RECORDS_PER_WIDTH) {
      sketch = Array<number>(this.width * ROWS * 2).fill(0);
      for (const each of records.splice(0)) addTo(sketch, parseInt(each, 36));
    }
    return { have: [...records, ...entries].join(' '), sketch };
  }

  window(name: string): StoredWindow | undefined {
    return this.items.get(WINDOW + name) as StoredWindow | undefined;
  }

  /** It writes to storage, so it stops unless it `isWanted` after reading: its user may have signed out. */
  async load(isWanted: () => boolean): Promise<void> {
    const { replica } = this;
    const lanes = await this.readLanes();
    if (!isWanted()) return;
    for (const { items } of lanes.values()) {
      for (const [key, ops] of items) {
        if (key[0] !== EDITS) continue;
        items.set(key.slice(1), patched(items.get(key.slice(1)) as JsonObject, byRecord(ops as Patch)[0]!));
        items.delete(key);
      }
    }
    this.dropClosed(lanes, true);

    const whole = [...lanes.values()].filter(({ head }) => head);
    const [newest, ...older] = whole.sort((a, b) => b.head!.model.seq - a.head!.model.seq);
    if (!newest) return;
    replica.restore(newest.head!);
    for (const [key, value] of newest.items) this.set(key, value);
    for (const { items, head } of older) {
      // Another tab may have more rows of the same query.
      const missing = [...items].filter(([key, value]) => {
        const mine = this.items.get(key) as QueryWindow | undefined;
        return !mine || (key[0] === WINDOW && mine.last && mine.limit! < (value as QueryWindow).limit!);
      });
      const isSameShape = equal(head!.model.declarations, newest.head!.model.declarations);
      if (isSameShape && missing.some(([key]) => key[0] === WINDOW))
        for (const [key, value] of missing) this.set(key, value);
    }
    this.showHistories();
    this.saveHead();
  }

  showHistories(): void {
    for (const [key] of this.all(HISTORY)) this.showHistory(key);
  }

  /** Applies a frame. The replica must hold no predictions. */
  take(rows: Rows): void {
    const { items } = this;
    // A tab that has closed may have stored what is now hidden or erased.
    if (rows.gone || rows.stale) void this.readLanes().then((lanes) => this.dropClosed(lanes, false));
    if (rows.committed) {
      this.width = FIRST_WIDTH;
      const stale = new Set(rows.stale!.split(' '));
      for (const item of items) {
        const [key] = item;
        const holds =
          key[0] === RECORD ? !stale.has(fingerprint(item)) : key[0] === ENTRY && !stale.has(key.slice(1));
        // A record that is stored with edits still has its earlier values, which may have been erased.
        if (key[0] === EDITS) this.set(key.slice(1), items.get(key.slice(1)));
        else if (!holds) this.set(key);
        if (key[0] === HISTORY) this.showHistory(key);
      }
    }
    for (const record of byRecord(rows.writes)) {
      const path = pathOf(record.collection, record.id);
      const ops = record.ops.map(({ op }) => op);
      const edits = ops.some(isTextEdit) && [
        ...((items.get(EDITS + path) as Patch | undefined) ?? []),
        ...ops,
      ];
      this.set(path, patched(items.get(path) as JsonObject | undefined, record), edits);
    }
    for (const [name, window] of Object.entries(rows.windows)) {
      const query = {
        ...(this.asked[name] ?? this.window(name)?.query),
        ...(window?.limit && { limit: window.limit }),
      };
      this.set(WINDOW + name, window ? { ...window, query } : undefined);
    }
    for (const [scope, history] of rows.histories ?? []) this.takeHistory(HISTORY + scope, history);
    this.replica.moveTo(rows);
    this.saveHead();
  }

  clear(): void {
    for (const key of ['', ...this.items.keys()]) this.save(key);
    this.items.clear();
  }

  private async readLanes(): Promise<Map<string, Lane>> {
    const { store, prefix } = this;
    const lanes = new Map<string, Lane>();
    for (const [key, value] of await store.read<Checkpoint & [unknown]>(prefix)) {
      const [name = '', item] = key.slice(prefix.length).split('\n');
      const lane: Lane = lanes.get(name) ?? { keys: [], items: new Map() };
      lanes.set(name, lane);
      lane.keys.push(key);
      if (item) lane.items.set(item, value[0]);
      else if (item === '') lane.head = value;
    }
    return lanes;
  }

  private dropClosed(lanes: Map<string, Lane>, andOwn: boolean): void {
    for (const [name, { keys }] of lanes) {
      const drop = (isClosed: boolean) => isClosed && keys.forEach((key) => this.store.set(key));
      if (name === this.locks.own) drop(andOwn);
      else void this.locks.isClosed(name).then(drop);
    }
  }

  private takeHistory(key: string, history: SentHistory): void {
    const old = this.items.get(key) as SentHistory | undefined;
    const dropped = new Set(old && [...old.undo.recent, ...old.redo.recent]);
    for (const stack of [history.undo, history.redo]) {
      stack.recent = stack.recent.map((entry) => {
        const name = typeof entry === 'string' ? entry : fingerprint(entry);
        if (name !== entry) this.set(ENTRY + name, entry);
        dropped.delete(name);
        return name;
      });
    }
    for (const name of dropped) this.set(ENTRY + (name as string));
    this.set(key, history);
    this.showHistory(key);
  }

  private showHistory(key: string): void {
    const history = this.items.get(key) as SentHistory | undefined;
    const load = ({ recent, open }: SentHistory['undo']) => ({
      recent: recent.flatMap((name) => (this.items.get(ENTRY + (name as string)) as Fact | undefined) ?? []),
      open,
    });
    const saved = history && { undo: load(history.undo), redo: load(history.redo) };
    this.replica.putHistory(key.slice(1), saved, history?.marks);
  }

  private all<T>(sort: string): [string, T][] {
    return [...this.items].filter(([key]) => key[0] === sort) as [string, T][];
  }

  /** With `edits`, which lead from the stored record to `value`, it may store those instead. */
  private set(key: string, value?: unknown, edits?: Patch | false): void {
    if (value) this.items.set(key, value);
    else this.items.delete(key);
    if (key[0] === RECORD) this.replica.put(key, value as JsonObject | undefined);
    if (edits && edits.length <= MAX_EDITS) return this.set(EDITS + key, edits);
    if (this.items.has(EDITS + key)) this.set(EDITS + key);
    // In a list, a record can't be mistaken for a checkpoint. An error may not hold for the next client.
    this.save(key, value && !(key[0] === WINDOW && (value as QueryWindow).error) ? [value] : undefined);
  }

  private saveHead(): void {
    this.save('', this.replica.checkpoint());
  }

  private save(key: string, value?: unknown): void {
    this.store.set(this.prefix + keyOf(this.locks.own!) + key, value);
  }
}
