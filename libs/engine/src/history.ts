/**
 * A history is two stacks, and a pure function of the events in its scope.
 *
 * An entry on a stack is simply the event that put it there: the action, or its latest undo or
 * redo. That event's inverse is what the next step applies. Each push is the newest event so far,
 * so a stack is always ordered by `seq`.
 *
 * Stacks are immutable. An unlimited one holds only its top in full, and the rest as ranges of
 * `seq`, whose events are recalled from the log when they are needed. The entry of a group is no
 * one event of the log, so it is always held.
 */
import type { Direction, Fact } from './event.js';

/** How many entries of an unlimited stack are held in full. */
const WINDOW = 16;

/** Consecutive entries that are in the log only. */
interface Range {
  readonly from: number;
  readonly to: number;
  readonly tag: string | undefined;
  /** Set if the range is one entry, made by a group. */
  readonly group?: Fact;
  readonly below: Range | undefined;
}

export interface Stack {
  readonly size: number;
  /** The top entries, oldest first. */
  readonly recent: readonly Fact[];
  readonly older?: Range;
  /** The `seq` of the top entry, while more commands of its group may join it. */
  readonly open?: number;
}

export type History = Readonly<Record<Direction, Stack>>;

/** What a caller is told of their history with every answer. */
export interface HistorySummary {
  readonly undo: number;
  readonly redo: number;
  readonly nextUndo: { readonly entry: string; readonly label: string } | null;
  readonly nextRedo: { readonly entry: string; readonly label: string } | null;
}

type SavedRange = [from: number, to: number, tag?: string | null, group?: Fact];

/** A history as JSON. */
export type SavedHistory = Record<
  Direction,
  { recent: readonly Fact[]; older?: SavedRange[]; open?: number }
>;

const EMPTY: Stack = { size: 0, recent: [] };
export const NO_HISTORY: History = { undo: EMPTY, redo: EMPTY };

/** The history after one more event of its scope. One that joins a group comes as the group's new entry. */
export function advance(history: History, event: Fact): History {
  if (event.type === 'history.clearTag') {
    return { undo: withoutTag(history.undo, event.tag), redo: withoutTag(history.redo, event.tag) };
  }
  if (event.entry === undefined) return history;
  if (event.kind === 'do') {
    const top = event.joins && openEntry(history);
    const undo = push(top ? without(history.undo, top.seq) : history.undo, event);
    return { undo: event.group === undefined ? undo : { ...undo, open: event.seq }, redo: EMPTY };
  }

  const source = without(history[event.kind], event.target!);
  const other = history[event.kind === 'undo' ? 'redo' : 'undo'];
  const moved = event.outcome === 'failed' || event.redoable === false ? other : push(other, event);
  return event.kind === 'undo' ? { undo: source, redo: moved } : { undo: moved, redo: source };
}

/** The entry that the next command of its group would join, if there is one. */
export function openEntry({ undo }: History): Fact | undefined {
  const top = undo.recent.at(-1);
  return top?.seq === undo.open ? top : undefined;
}

function push(stack: Stack, event: Fact): Stack {
  const recent = [...stack.recent, event];
  if (event.depth !== undefined) {
    while (recent.length > event.depth) recent.shift();
    return { size: recent.length, recent };
  }
  let { older } = stack;
  for (const entry of recent.splice(0, recent.length - WINDOW)) {
    const { seq, tag } = entry;
    const group = entry.joins ? entry : undefined;
    older =
      older?.to === seq - 1 && older.tag === tag && !older.group && !group
        ? { ...older, to: seq }
        : { from: seq, to: seq, tag, group, below: older };
  }
  return { size: stack.size + 1, recent, older };
}

function without(stack: Stack, seq: number): Stack {
  const at = stack.recent.findLastIndex((event) => event.seq === seq);
  if (at >= 0) return { size: stack.size - 1, recent: stack.recent.toSpliced(at, 1), older: stack.older };

  const above: Range[] = [];
  let range = stack.older;
  for (; range && range.from > seq; range = range.below) above.push(range);
  if (!range || range.to < seq) return stack;
  const halves = [
    { ...range, from: seq + 1 },
    { ...range, to: seq - 1 },
  ].filter(({ from, to }) => from <= to);
  return { size: stack.size - 1, recent: stack.recent, older: link([...above, ...halves], range.below) };
}

function withoutTag(stack: Stack, tag: string | undefined): Stack {
  const recent = stack.recent.filter((event) => event.tag !== tag);
  return stackOf(
    recent,
    [...rangesOf(stack)].filter((range) => range.tag !== tag),
    stack.open,
  );
}

/** A stack with only the entries that `keep` picks. It is given those that are held in full. No group stays open. */
export function filtered(stack: Stack, keep: (seq: number, entry?: Fact) => boolean): Stack {
  const ranges: Omit<Range, 'below'>[] = [];
  for (const { from, to, tag, group } of rangesOf(stack)) {
    for (let seq = to, top = to; seq >= from - 1; seq--) {
      if (seq >= from && keep(seq, group)) continue;
      if (top > seq) ranges.push({ from: seq + 1, to: top, tag, group });
      top = seq - 1;
    }
  }
  return stackOf(
    stack.recent.filter((entry) => keep(entry.seq, entry)),
    ranges,
  );
}

function* rangesOf(stack: Stack): Generator<Range> {
  for (let range = stack.older; range; range = range.below) yield range;
}

function link(newestFirst: Omit<Range, 'below'>[], bottom?: Range): Range | undefined {
  return newestFirst.reduceRight<Range | undefined>((below, range) => ({ ...range, below }), bottom);
}

function stackOf(recent: readonly Fact[], ranges: Omit<Range, 'below'>[], open?: number): Stack {
  const size = ranges.reduce((sum, { from, to }) => sum + to - from + 1, recent.length);
  return { size, recent, older: link(ranges), open };
}

/** The `seq` of a stack's entries, newest first: at most `limit` of those below `before`. */
export function seqsOf(stack: Stack, limit = Infinity, before = Infinity): number[] {
  const seqs = stack.recent.map(({ seq }) => seq).filter((seq) => seq < before);
  seqs.reverse();
  for (const { from, to } of rangesOf(stack)) {
    if (seqs.length >= limit) break;
    for (let seq = Math.min(to, before - 1); seq >= from && seqs.length < limit; seq--) seqs.push(seq);
  }
  return seqs.slice(0, limit);
}

/** Whether the event with this `seq` is an entry of the stack. */
export function holds(stack: Stack, seq: number): boolean {
  return seqsOf(stack, 1, seq + 1)[0] === seq;
}

/** The entry that an event of the log is on this stack: itself, unless it is the last of a group. */
export function entryFor(stack: Stack, event: Fact): Fact {
  if (event.joins) for (const { group } of rangesOf(stack)) if (group?.seq === event.seq) return group;
  return event;
}

/** Whether any entry of the stack has this tag. */
export function hasTag(stack: Stack, tag: string): boolean {
  return withoutTag(stack, tag).size < stack.size;
}

/** The events to recall before `steps` entries can be taken and the next one still be named. */
export function toRecall(stack: Stack, steps: number): number[] {
  if (!stack.older || stack.recent.length > steps) return [];
  return seqsOf(stack, steps + WINDOW).slice(stack.recent.length);
}

/** The same stack, holding in full those of its next older entries that are in `events`. */
export function recalled(stack: Stack, events: ReadonlyMap<number, Fact>): Stack {
  const found: Fact[] = [];
  let { older } = stack;
  while (older && events.has(older.to)) {
    found.push(older.group ?? events.get(older.to)!);
    older = older.from < older.to ? { ...older, to: older.to - 1 } : older.below;
  }
  return found.length ? { ...stack, recent: [...found.reverse(), ...stack.recent], older } : stack;
}

export function summarize({ undo, redo }: History, labelOf = (entry: Fact) => entry.label): HistorySummary {
  const next = (top: Fact | undefined) => (top ? { entry: top.entry!, label: labelOf(top) } : null);
  return {
    undo: undo.size,
    redo: redo.size,
    nextUndo: next(undo.recent.at(-1)),
    nextRedo: next(redo.recent.at(-1)),
  };
}

export function saveHistory({ undo, redo }: History): SavedHistory {
  const save = (stack: Stack) => ({
    recent: stack.recent,
    older:
      stack.older &&
      [...rangesOf(stack)].map(({ from, to, tag, group }): SavedRange =>
        group ? [from, to, tag, group] : tag ? [from, to, tag] : [from, to],
      ),
    open: stack.open,
  });
  return { undo: save(undo), redo: save(redo) };
}

export function loadHistory({ undo, redo }: SavedHistory): History {
  const load = ({ recent, older = [], open }: SavedHistory[Direction]) =>
    stackOf(
      recent,
      older.map(([from, to, tag, group]) => ({ from, to, tag: tag ?? undefined, group })),
      open,
    );
  return { undo: load(undo), redo: load(redo) };
}
