/**
 * A merged change is taken back once. A plain field shows by its value whether a change stands, but a counter
 * or a set doesn't, so the model keeps a mark for each such change: 0 while it stands, or else the `seq` of an
 * event that took it back.
 *
 * An undo, a redo or a revert records how it moved the marks, and taking that event back in turn moves them
 * back. So all the events that descend from one change share its mark.
 *
 * A mark's key is the `seq` of the change. A group's is the `seq` of its first event, and each event in it also
 * has one of its own, `first.seq`. A group and one of its events are never both taken back.
 */
import type { Fact, Moves } from './event.js';
import type { Schema } from './fields/schema.js';
import type { Journal } from './journal.js';
import { keysOf } from './patch.js';

/** The marks that are not 0, as JSON. */
export type SavedMarks = readonly (readonly [key: string, mark: number])[];

const groupOf = (key: string) => key.split('.')[0]!;

/** How an event moved the marks. Undefined unless it, or what it takes back, changed a field that merges. */
export function movesOf(
  schema: Schema,
  { marks, inverse, seq, group, joins = seq }: Fact,
): Moves | undefined {
  if (marks || !schema.declarations) return marks;
  const merges = inverse.some(({ path }) => {
    // Splitting each path of a bulk revert would keep others waiting.
    if (!schema.merging.some((field) => path.includes(field))) return false;
    const [collection, , field] = keysOf(path);
    return field !== undefined && schema.typeOf(collection!, field).merges;
  });
  return merges ? { [group === undefined ? seq : `${joins}.${seq}`]: [null, 0] as const } : undefined;
}

/**
 * The moves of the event `seq`, which takes back one that made `moves`. If it skips records, the marks get a
 * new value: the change then neither stands nor is taken back, and only this event can be reversed.
 */
export function reversal(moves: Moves, seq: number, whole: boolean): Moves {
  const back: Record<string, Moves[string]> = {};
  for (const key in moves) back[key] = [moves[key]![1], (whole ? moves[key]![0] : null) ?? seq];
  return back;
}

export class Marks {
  private readonly marks = new Map<string, number>();
  /** By a group's key, those of its events that are taken back. */
  readonly members = new Map<string, Set<string>>();

  constructor(saved: SavedMarks = []) {
    for (const [key, mark] of saved) this.set(key, mark);
  }

  save(): SavedMarks | undefined {
    return this.marks.size ? [...this.marks] : undefined;
  }

  move(moves: Moves, journal?: Journal): void {
    for (const [key, [, to]] of Object.entries(moves)) {
      const from = this.get(key);
      journal?.push(() => this.set(key, from));
      this.set(key, to);
    }
  }

  get(key: string): number {
    return this.marks.get(key) ?? 0;
  }

  private set(key: string, mark: number): void {
    if (mark) this.marks.set(key, mark);
    else this.marks.delete(key);
    if (!key.includes('.')) return;
    const members = this.members.get(groupOf(key)) ?? new Set<string>();
    if (mark) members.add(key);
    else members.delete(key);
    if (members.size) this.members.set(groupOf(key), members);
    else this.members.delete(groupOf(key));
  }
}

// These are not methods, so that a client that has no use for them leaves their code out.

const overlapping = ({ members }: Marks, key: string) =>
  key.includes('.') ? [groupOf(key)] : [...(members.get(key) ?? [])];

/** The marks that decide whether these moves can be reversed. */
export function marksFor(marks: Marks, moves: readonly Moves[]): SavedMarks | undefined {
  const keys = moves.flatMap(Object.keys).flatMap((key) => [key, ...overlapping(marks, key)]);
  return keys.length ? keys.map((key) => [key, marks.get(key)]) : undefined;
}

/** Whether the event that made these moves can still be taken back. */
export function stands(marks: Marks, moves: Moves): boolean {
  return Object.keys(moves).every(
    (key) =>
      marks.get(key) === moves[key]![1] &&
      (moves[key]![0] === 0 ||
        overlapping(marks, key).every((other) => moves[other]?.[0] === 0 || !marks.get(other))),
  );
}
