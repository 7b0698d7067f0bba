import { compareRows, placeOf, rowOf, type IndexDefinition, type IndexRow, type JsonObject } from '#engine';
import type { Address } from './reader.js';
import type { Window } from './window.js';

/** A window with its owner, at the row after its last. */
interface Bounded<Owner> extends IndexRow {
  readonly window: Window;
  readonly owner: Owner;
}

/** The windows on one group of an index. */
interface Group<Owner> {
  /** Those that hold the whole group. */
  readonly whole: Map<Window, Owner>;
  /** The others, by direction, in the index's order. */
  readonly forward: Bounded<Owner>[];
  readonly reverse: Bounded<Owner>[];
}

/** Finds the windows that a record falls into, without looking at any other. */
export class WindowIndex<Owner> {
  private readonly indexes = new Map<IndexDefinition, Map<string | null, Group<Owner>>>();
  private readonly bounds = new Map<Window, Bounded<Owner> | undefined>();

  /** Adds a window, or moves it to where it now ends. */
  set(window: Window, owner: Owner): void {
    const { query, next } = window;
    const old = this.bounds.get(window);
    if (!query.index || (this.bounds.has(window) && old?.id === next?.id && old?.order === next?.order))
      return;
    this.delete(window);
    const groups = this.indexes.get(query.index) ?? new Map<string | null, Group<Owner>>();
    const group = groups.get(query.group) ?? { whole: new Map(), forward: [], reverse: [] };
    this.indexes.set(query.index, groups.set(query.group, group));
    const bound = next && { id: next.id, order: next.order, window, owner };
    this.bounds.set(window, bound);
    const list: Bounded<Owner>[] = query.reverse ? group.reverse : group.forward;
    if (bound) list.splice(placeOf(list, bound), 0, bound);
    else group.whole.set(window, owner);
  }

  delete(window: Window): void {
    const bound = this.bounds.get(window);
    if (!this.bounds.delete(window)) return;
    const { query } = window;
    const groups = this.indexes.get(query.index!)!;
    const { whole, forward, reverse } = groups.get(query.group)!;
    const list = query.reverse ? reverse : forward;
    if (bound) list.splice(list.indexOf(bound, placeOf(list, bound)), 1);
    else whole.delete(window);
    if (!whole.size && !forward.length && !reverse.length) groups.delete(query.group);
    if (!groups.size) this.indexes.delete(query.index!);
  }

  /** Calls `visit` for each window whose range has the record in it. */
  find({ collection, id }: Address, record: JsonObject, visit: (window: Window, owner: Owner) => void): void {
    for (const [index, groups] of this.indexes) {
      if (index.of !== collection) continue;
      let row;
      try {
        row = rowOf(index, id, record);
      } catch {
        // The index fails in the same way when it is next read, which reports it.
      }
      const group = row && groups.get(row.group);
      if (!row || !group) continue;
      for (const [window, owner] of group.whole) visit(window, owner);
      for (const { window, owner } of group.forward.slice(placeOf(group.forward, row))) visit(window, owner);
      for (const bound of group.reverse) {
        if (compareRows(bound, row) > 0) break;
        visit(bound.window, bound.owner);
      }
    }
  }
}
