/**
 * V8 grows a hash table in one step, which takes up to a tenth of a second for a third of a million entries. So a very
 * large collection is held in several tables of a limited size.
 */
import type { RawState } from '../event.js';
import type { JsonObject } from '../json.js';

export const MOST_IN_A_TABLE = 2 ** 17;

/** A collection as it was at one moment. */
export interface RecordList {
  readonly ids: readonly string[];
  readonly records: readonly JsonObject[];
}

/** Records by id, in the order in which they were added. */
export class RecordMap {
  /** Only the last takes new ids. */
  private tables: Map<string, JsonObject>[];
  private listed?: RecordList;

  constructor(records: Readonly<RawState[string]>) {
    this.tables = [new Map(Object.entries(records))];
  }

  get size(): number {
    return this.tables.reduce((sum, { size }) => sum + size, 0);
  }

  get(id: string): JsonObject | undefined {
    for (const table of this.tables) {
      const record = table.get(id);
      if (record) return record;
    }
  }

  /** Sets a record, or removes it. */
  set(id: string, record: JsonObject | undefined): void {
    this.listed = undefined;
    const last = this.tables.at(-1)!;
    const table = this.tables.find((each) => each === last || each.has(id))!;
    if (!record) {
      if (table.delete(id) && !table.size && table !== last)
        this.tables = this.tables.filter((each) => each !== table);
    } else if (table.size < MOST_IN_A_TABLE || table.has(id)) table.set(id, record);
    else this.tables.push(new Map([[id, record]]));
  }

  /** It is shared by all who ask for it before the next change. */
  list(): RecordList {
    if (this.listed) return this.listed;
    const [ids, records] = [Array<string>(this.size), Array<JsonObject>(this.size)];
    let at = 0;
    for (const table of this.tables)
      table.forEach((record, id) => {
        ids[at] = id;
        records[at++] = record;
      });
    return (this.listed = { ids, records });
  }

  /** An object with no prototype, which reads and writes these records. */
  asObject(): RawState[string] {
    return new Proxy(Object.create(null) as RawState[string], {
      get: (_, id) => this.get(id as string),
      has: (_, id) => !!this.get(id as string),
      set: (_, id, record: JsonObject) => (this.set(id as string, record), true),
      deleteProperty: (_, id) => (this.set(id as string, undefined), true),
      ownKeys: () => inKeyOrder(this.list().ids),
      getOwnPropertyDescriptor: (_, id) => {
        const value = this.get(id as string);
        return value && { value, enumerable: true, writable: true, configurable: true };
      },
    });
  }
}

const isArrayIndex = (id: string) => /^(0|[1-9]\d{0,9})$/.test(id) && Number(id) < 2 ** 32 - 1;

/** An object lists the keys that are numbers first, and an action must see the same order wherever it runs. */
function inKeyOrder(ids: readonly string[]): string[] {
  const numbers = ids.filter(isArrayIndex).sort((a, b) => Number(a) - Number(b));
  return numbers.concat(numbers.length ? ids.filter((id) => !isArrayIndex(id)) : ids);
}
