import { compareRows, placeOf, rowOf, type IndexRow } from '#engine';
import type { CheckedQuery } from './check-query.js';
import type { HeldRecords, Hold } from './held-records.js';
import type { Reader } from './reader.js';

interface Row extends IndexRow {
  /** Keeps the window informed of the record's changes. */
  readonly watched: Hold;
  /** Its record and those that it includes, once they are for the client to hold. */
  shown?: readonly Hold[];
}

/**
 * The rows of one live query. It keeps one row more than its limit, which the client is not sent: that row says
 * whether there are more, and no record that sorts after it can affect the window.
 */
export class Window {
  /** The ids in its collection that may have entered, left or moved since the last `update`. */
  private readonly touched = new Set<string>();
  private readonly rows: Row[] = [];
  private readonly byId = new Map<string, Row>();
  /** For a query by ids: each id's place, and the holds that watch those ids even while they are absent. */
  private readonly places?: Map<string, string>;
  private readonly named: Hold[] = [];
  private isNew = true;

  constructor(
    readonly name: string,
    readonly query: CheckedQuery,
    private readonly held: HeldRecords,
  ) {
    const { collection, ids } = query;
    this.places = ids && new Map(ids.map((id, at) => [id, String(at).padStart(5, '0')]));
    for (const id of ids ?? []) {
      this.named.push(held.watch({ collection, id }, this));
      this.touched.add(id);
    }
  }

  /** The row after its last, if there is one. */
  get next(): IndexRow | undefined {
    return this.rows[this.query.limit];
  }

  /** Its last row, if more follow. */
  get last(): IndexRow | undefined {
    const last = this.next && this.rows[this.query.limit - 1];
    return last && { id: last.id, order: last.order };
  }

  get ids(): string[] {
    return this.rows.slice(0, this.query.limit).map(({ id }) => id);
  }

  touch(id: string): void {
    this.touched.add(id);
  }

  /** Brings the rows up to date. It costs what was touched, and reads the index only to replace rows that left. */
  update(reader: Reader): void {
    const { rows, query } = this;
    const next = rows[query.limit];
    const entered = next ? [next] : [];
    for (const id of this.touched) {
      this.remove(this.byId.get(id));
      const place = this.placeFor(id, reader);
      if (place && (!next || this.compare(place, next) <= 0)) entered.push(this.insert(place));
    }
    this.touched.clear();
    while (rows.length > query.limit + 1) this.remove(rows.at(-1));
    if (query.index && (next ?? this.isNew) && rows.length <= query.limit) {
      for (const place of reader.scan(query, next)) {
        entered.push(this.insert(place));
        if (rows.length > query.limit) break;
      }
    }
    this.isNew = false;

    const beyond = rows[query.limit];
    if (beyond) this.hide(beyond);
    for (const row of entered) {
      if (row === beyond || this.byId.get(row.id) !== row) continue;
      const own = { collection: query.collection, id: row.id };
      row.shown = [own, ...reader.included(query, row.id)].map((address) => this.held.show(address));
    }
  }

  close(): void {
    while (this.rows.length) this.remove(this.rows.at(-1));
    for (const hold of this.named.splice(0)) this.held.unwatch(hold, this);
  }

  private placeFor(id: string, reader: Reader): IndexRow | undefined {
    const { collection, index, group } = this.query;
    const record = reader.get(collection, id);
    if (!index) return record && { id, order: this.places!.get(id)! };
    const row = rowOf(index, id, record);
    return row?.group === group ? row : undefined;
  }

  private compare(a: IndexRow, b: IndexRow): number {
    return this.query.reverse ? compareRows(b, a) : compareRows(a, b);
  }

  private indexOf(row: IndexRow): number {
    return placeOf(this.rows, row, (a, b) => this.compare(a, b));
  }

  private insert({ id, order }: IndexRow): Row {
    const row = { id, order, watched: this.held.watch({ collection: this.query.collection, id }, this) };
    this.rows.splice(this.indexOf(row), 0, row);
    this.byId.set(id, row);
    return row;
  }

  private remove(row: Row | undefined): void {
    if (!row) return;
    this.hide(row);
    this.held.unwatch(row.watched, this);
    this.rows.splice(this.indexOf(row), 1);
    this.byId.delete(row.id);
  }

  private hide(row: Row): void {
    for (const hold of row.shown ?? []) this.held.hide(hold);
    row.shown = undefined;
  }
}
