/** Decides whether forcing an undo would overwrite only what the user was shown. */
import {
  byRecord,
  equal,
  keysOf,
  pathOf,
  type Fact,
  type Json,
  type JsonObject,
  type RawState,
  type RecordOps,
  type Skip,
} from '#engine';

/** By path, records as they were when the user was told of them. `null` is absent. */
export type Shown = Readonly<Record<string, JsonObject | null>>;

export function snapshot(state: RawState, paths: readonly string[]): Shown {
  const recordAt = ([collection = '', id = '']: readonly string[]) => state[collection]?.[id] ?? null;
  return Object.fromEntries(paths.map((path) => [path, recordAt(keysOf(path))]));
}

const valueIn = (record: JsonObject | null | undefined, field: string | undefined) =>
  field === undefined ? (record ?? undefined) : record?.[field];

/**
 * Gives the records that a forced revert of `target` would overwrite now, whether all of them are as `shown`,
 * and the `expect` that holds the command to that. After a `partial` undo, the other records were restored,
 * so any other value in them is a later change too.
 */
export function planForce(
  target: Pick<Fact, 'writes' | 'inverse'>,
  state: RawState,
  { shown, partial }: { readonly shown: Shown; readonly partial: boolean },
) {
  const written = new Map(target.writes.map(({ path, value }) => [path, value]));
  const expect: { path: string; value?: Json }[] = [];
  const overwritten: Skip[] = [];
  let isAsShown = true;
  for (const { collection, id, ops } of byRecord(target.inverse)) {
    const [path, record] = [pathOf(collection, id), state[collection]?.[id]];
    const holds = (wanted: (each: RecordOps['ops'][number]) => unknown) =>
      ops.every((each) => equal(valueIn(record, each.field), wanted(each)));
    for (const { field, op } of ops) expect.push({ path: op.path, value: valueIn(record, field) });
    if (holds(({ op }) => op.value) || (!partial && holds(({ op }) => written.get(op.path)))) continue;
    overwritten.push({ path, reason: record ? 'changed' : 'gone' });
    isAsShown &&= path in shown && holds(({ field }) => valueIn(shown[path], field));
  }
  return { overwritten, isAsShown, expect };
}
