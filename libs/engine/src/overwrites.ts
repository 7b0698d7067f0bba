/**
 * A command that waited offline doesn't overwrite a value that another device set meanwhile.
 *
 * It carries `seen`: the records that it concerns, as its device saw them. It overwrites a value if
 *
 * 1. the current value differs from every version that the device saw, and the command would change it; and
 * 2. the action, run again on the records as they were seen, writes the same value.
 *
 * So a rename is refused, while `count + 1` builds on the newer value and runs. Objects are compared
 * key by key, and stamps are ignored. An undo, redo or revert is not checked here: it has its own guard.
 *
 * Step 2 can't tell "add this label" from a fixed list where both give the same. So a counter or a set is
 * overwritten only if the action also writes that value when run with one more in the field.
 *
 * A device that never loaded the stream (`UNSEEN`) knows only its own writes. For step 2, its action is
 * run again on the records that it has just produced.
 */
import type { CallerView } from './access/caller-view.js';
import type { Change, Plan } from './action.js';
import { Drafts } from './changes.js';
import type { Fact, RawState } from './event.js';
import type { FieldType, Value } from './fields/field.js';
import { equal, isObject, own, type JsonObject } from './json.js';
import type { Model } from './model.js';
import { byRecord, patched, pathOf, pointerOf, type RecordOps } from './patch.js';
import { stateViewOf } from './read-only.js';
import { isRefusal, refuse, type Overwrite, type Refusal } from './refusal.js';
import { abridged, isAmong, UNSEEN, viewThrough, type OwnWrites, type Seen } from './seen.js';

const NAMED_AT_MOST = 5;
const SHOWN_CHARACTERS = 100;

/** The state as the caller can see it. */
type Visible = (Model | CallerView) & Partial<Pick<CallerView, 'hides'>>;

/** Runs the command's action on another state. */
type Rerun = (state: RawState) => Plan | readonly Plan[] | Refusal;

/** A value that was set meanwhile and would be replaced. `keys` is its path within the record. */
interface Replaced {
  readonly keys: readonly string[];
  readonly theirs: Value;
  readonly yours: Value;
}

/** The refusal for a command whose `facts` would overwrite what its device has not seen. */
export function refuseOverwrites(
  model: Visible,
  seen: Seen | typeof UNSEEN,
  facts: readonly Fact[],
  rerun: Rerun,
  ownWrites?: OwnWrites,
): Refusal | undefined {
  const actions = facts.filter(({ target, targets }) => !target && !targets);
  if (!actions.length) return undefined;

  const overwrites: Overwrite[] = [];
  let asSeen: ReturnType<typeof rerunAsSeen> | undefined;
  let withMore: ReturnType<typeof rerunAsSeen> | undefined;
  const { stream, actor, device, at: now } = actions[0]!;
  const isAuthor = (value: Value) => value === actor || (device !== null && value === device);
  const records = byRecord(actions.flatMap(({ writes }) => writes)).filter(
    ({ collection, id }) => !model.hides?.(collection, id),
  );
  for (const record of records) {
    const { collection, id } = record;
    const path = pathOf(collection, id);
    const known = seen === UNSEEN ? (ownWrites?.versionsOf(stream, path, [null]) ?? [null]) : seen[path];
    const versions = known?.map((version) => version ?? undefined);
    if (!versions) continue;
    const before = model.get(collection, id);
    const after = patched(before, record);
    for (const { keys, theirs, yours } of replaced([], versions, before, after)) {
      const type = model.schema.typeOf(collection, keys[0] ?? '', theirs, yours);
      if (type.stamp) continue;
      if (after && type.more && keys.length === 1) {
        const harmless = [yours, ...versions.map((version) => at(version, keys))];
        if (harmless.some((value) => isSame(type, value, theirs))) continue;
        withMore ??= rerunAsSeen(model, withOneMore(model, records), rerun);
        if (withMore && !equal(at(withMore(collection, id), keys), yours)) continue;
      }
      if (isTimestamp(yours, now) || (seen === UNSEEN && theirs === undefined)) continue;
      // Writing the author along with other changes is metadata, such as `updatedBy`, and never conflicts.
      // Writing only the author is a real edit, such as "assign to me".
      const isContent = ({ yours }: Replaced) => !isAuthor(yours) && !isTimestamp(yours, now);
      if (isAuthor(yours) && [...replaced([], [], before, after)].some(isContent)) continue;
      asSeen ??= rerunAsSeen(model, seen === UNSEEN ? asWritten(model, records) : seen, rerun);
      // The rerun writes no stamps, so a whole record is compared without them.
      const isAsWritten = (rerun?: JsonObject) =>
        keys.length
          ? !rerun === !after && equal(at(rerun, keys), yours)
          : model.schema.same(collection, rerun, after);
      const blind = asSeen
        ? isAsWritten(asSeen(collection, id))
        : // The rerun failed: the action needs a record that was not seen, or a long value that was abridged.
          seen === UNSEEN || (versions[0] && equal(abridged(theirs), theirs));
      if (blind)
        overwrites.push({
          path: pointerOf([collection, id, ...keys]),
          theirs: show(theirs),
          yours: show(yours),
        });
    }
  }
  return overwrites.length ? conflict(overwrites) : undefined;
}

/** The records that exist, as these writes would leave them. */
function asWritten(model: Visible, records: readonly RecordOps[]): Seen {
  const written = records.flatMap((record) => {
    const before = model.get(record.collection, record.id);
    return before ? [[pathOf(record.collection, record.id), [patched(before, record) ?? null]] as const] : [];
  });
  return Object.fromEntries(written);
}

/** The records that exist, with one more in each counter and set that these writes change. */
function withOneMore(model: Visible, records: readonly RecordOps[]): Seen {
  const changed = records.flatMap(({ collection, id, ops }) => {
    const record = model.get(collection, id);
    if (!record) return [];
    const fields = ops.flatMap(({ field = '' }) => {
      const value = own(record, field);
      const more = model.schema.typeOf(collection, field, value).more?.(value);
      return more === undefined ? [] : [[field, more] as const];
    });
    return [[pathOf(collection, id), [{ ...record, ...Object.fromEntries(fields) }]] as const];
  });
  return Object.fromEntries(changed);
}

const isSame = (type: FieldType, a: Value, b: Value) => a !== undefined && type.fits(a) && type.same(a, b);

function* replaced(keys: string[], versions: Value[], theirs: Value, yours: Value): Generator<Replaced> {
  if (equal(theirs, yours) || isAmong(theirs, versions)) return;
  if (!isObject(theirs) || !(isObject(yours) || yours === undefined)) return yield { keys, theirs, yours };
  for (const key in { ...theirs, ...yours }) {
    const inner = versions.map((version) => at(version, [key]));
    yield* replaced([...keys, key], inner, own(theirs, key), at(yours, [key]));
  }
}

function at(value: Value, keys: readonly string[]): Value {
  return keys.reduce((outer, key) => (isObject(outer) ? own(outer, key) : undefined), value);
}

/** True for the command's own time, as in `updatedAt`. Every edit replaces that, so it is no conflict. */
function isTimestamp(value: Value, now: string): boolean {
  const ms = Date.parse(now);
  return value === now || value === ms || value === Math.floor(ms / 1000);
}

/**
 * Reads the records as the action would leave them if they were as its device saw them; false if it would
 * fail. The device's versions are never written to the model, so they can't corrupt an index.
 */
function rerunAsSeen(model: Visible, seen: Seen, rerun: Rerun): Model['get'] | false {
  const get: Model['get'] = (collection, id) => {
    const [record, versions] = [model.get(collection, id), seen[pathOf(collection, id)]];
    if (!versions) return record;
    const [shown] = versions;
    if (!shown || !record) return shown ?? undefined;
    // A long value is only abridged in `shown`, so use the full value if its digest matches.
    const fields = Object.entries(shown).map(([field, value]) => {
      const now = own(record, field);
      return [field, isAmong(now, [value]) ? now : value] as const;
    });
    return Object.fromEntries(fields);
  };
  try {
    const asked = rerun(viewThrough(stateViewOf(model), get));
    if (isRefusal(asked)) return false;
    const changes = [asked]
      .flat()
      .flatMap((plan): readonly Change[] => ('changes' in plan ? plan.changes : []));
    const drafts = new Drafts({ get });
    return !drafts.add(changes, () => true) && drafts.get;
  } catch {
    return false;
  }
}

function show(value: Value): string {
  const text = JSON.stringify(value) ?? 'nothing';
  return text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS).replace(/\p{Cs}/u, '')}…` : text;
}

function conflict(all: readonly Overwrite[]): Refusal {
  const overwrites = all.slice(0, NAMED_AT_MOST);
  const sentences = overwrites.map(
    ({ path, theirs, yours }) =>
      `${path} was changed to ${theirs} while this command waited; it would write ${yours}`,
  );
  if (all.length > NAMED_AT_MOST) sentences.push(`And ${all.length - NAMED_AT_MOST} more`);
  return { ...refuse('conflict', sentences.join('. ')), overwrites };
}
