import type { JsonObject } from './json.js';

/** Groups the records of one collection, so that an action need not scan it. */
export interface IndexDefinition<R = JsonObject, C = string> {
  readonly of: C;
  /** The record's group. `undefined` leaves it out. */
  group(record: R): string | null | undefined;
  /** Its place in the group. Ties, and groups without an order, go by id. */
  order?(record: R): string;
}

export interface IndexRow {
  readonly id: string;
  readonly order: string;
}

interface Row extends IndexRow {
  readonly group: string | null;
}

/** Past this many moved records, sorting afresh is cheaper than moving each. */
const REBUILD_PAST = 1000;

const compare = (a: IndexRow, b: IndexRow) =>
  a.order === b.order ? (a.id < b.id ? -1 : Number(a.id > b.id)) : a.order < b.order ? -1 : 1;

/** Where a row is, or would go, in a group. */
export function placeOf(rows: readonly IndexRow[], row: IndexRow): number {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compare(rows[middle]!, row) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** An index that catches up when it is read, so that a write only notes its id. */
export class RecordIndex {
  readonly touched = new Set<string>();
  private readonly groups = new Map<string | null, Row[]>();
  private readonly placed = new Map<string, Row>();

  constructor(
    readonly definition: IndexDefinition,
    private readonly records: Readonly<Record<string, JsonObject>>,
  ) {
    this.rebuild();
  }

  rows(group: string | null): readonly IndexRow[] {
    if (this.touched.size) this.catchUp();
    return this.groups.get(group) ?? [];
  }

  private rowOf(id: string): Row | undefined {
    const record = this.records[id];
    const group = record && this.definition.group(record);
    return group === undefined ? undefined : { id, group, order: this.definition.order?.(record!) ?? '' };
  }

  private groupOf({ group }: Row): Row[] {
    return this.groups.get(group) ?? this.groups.set(group, []).get(group)!;
  }

  private rebuild(): void {
    this.groups.clear();
    this.placed.clear();
    for (const id in this.records) {
      const row = this.rowOf(id);
      if (!row) continue;
      this.placed.set(id, row);
      this.groupOf(row).push(row);
    }
    for (const rows of this.groups.values()) rows.sort(compare);
  }

  private catchUp(): void {
    const moved = [...this.touched]
      .map((id) => ({ id, old: this.placed.get(id), row: this.rowOf(id) }))
      .filter(({ old, row }) => old?.group !== row?.group || old?.order !== row?.order);
    this.touched.clear();
    if (moved.length > REBUILD_PAST) return this.rebuild();
    for (const { id, old, row } of moved) {
      if (old) {
        const rows = this.groupOf(old);
        rows.splice(placeOf(rows, old), 1);
        if (!rows.length) this.groups.delete(old.group);
        this.placed.delete(id);
      }
      if (row) {
        const rows = this.groupOf(row);
        rows.splice(placeOf(rows, row), 0, row);
        this.placed.set(id, row);
      }
    }
  }
}
