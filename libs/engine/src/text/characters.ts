/**
 * Every character that a text has ever held, in order, with the events that showed and hid it.
 *
 * A deleted character is hidden and keeps its place. So an edit can be placed in the text as it was after any
 * earlier event, and undo can show a character again just where it belongs.
 *
 * It is immutable: a change copies only the blocks that it touches.
 */
import { splitsPair, type TextEdit, type TextEdits } from './edits.js';

/** An event, and the first event of the history entry that it is part of. */
export type Stamp = readonly [seq: number, group: number];

/** The events that showed something and hid it, in turn. The first made it. */
export type Toggles = readonly Stamp[];

/** Neighbouring characters that have had the same past. */
export type Run = readonly [text: string, toggles: Toggles];

/** A node of a B-tree. A leaf has runs, and any other has children. */
interface Block {
  readonly runs: readonly Run[];
  readonly children?: readonly Block[];
  /** How many of its characters are shown. */
  readonly length: number;
  /** The last event that changed it. */
  readonly last: number;
  /** Its stamps have the number `from`, and none between that and `to`. `mentions` moves these. */
  from: number;
  to: number;
}

/** A block is split when it has more than twice this many runs or children. */
const WIDTH = 32;
const NO_RUNS: readonly Run[] = [];

/** Whether something was shown after the event `seq`, or is now. */
export function isShown(toggles: Toggles, seq = Infinity): boolean {
  let count = toggles.length;
  while (count && toggles[count - 1]![0] > seq) count--;
  return count % 2 === 1;
}

function lengthOf(runs: readonly Run[], seq?: number): number {
  let length = 0;
  for (const run of runs) if (isShown(run[1], seq)) length += run[0].length;
  return length;
}

function leafOf(runs: readonly Run[]): Block {
  const last = runs.reduce((most, run) => Math.max(most, run[1][run[1].length - 1]![0]), 0);
  return { runs, children: undefined, length: lengthOf(runs), last, from: last, to: Infinity };
}

function parentOf(children: readonly Block[]): Block {
  let [length, last] = [0, 0];
  for (const child of children) [length, last] = [length + child.length, Math.max(last, child.last)];
  return { runs: NO_RUNS, children, length, last, from: last, to: Infinity };
}

/**
 * Whether any stamp in a block has this number. The block remembers its nearest numbers on either side, so taking back
 * one event after another searches only the blocks that each changed.
 */
function mentions(block: Block, seq: number): boolean {
  if (seq < block.from || seq >= block.to) {
    let [from, to] = [-1, Infinity];
    const note = (each: number) => (each > seq ? (to = Math.min(to, each)) : (from = Math.max(from, each)));
    for (const run of block.runs) for (const stamp of run[1]) stamp.forEach(note);
    for (const child of block.children ?? []) {
      mentions(child, seq);
      note(child.from);
      note(child.to);
    }
    [block.from, block.to] = [from, to];
  }
  return block.from === seq;
}

/** As many blocks as these items need. */
function blocksOf<T>(items: readonly T[], blockOf: (part: readonly T[]) => Block): Block[] {
  if (items.length <= 2 * WIDTH) return [blockOf(items)];
  const blocks: Block[] = [];
  for (let from = 0; from < items.length; from += WIDTH)
    blocks.push(blockOf(items.slice(from, from + WIDTH)));
  return blocks;
}

function rootOf(blocks: readonly Block[]): Block {
  return blocks.length > 1 ? rootOf(blocksOf(blocks, parentOf)) : blocks[0]!;
}

/** What a block becomes when `change` gives the runs of its leaves, in order. Those that `skips` picks stay as they are. */
function rewritten(block: Block, skips: (block: Block) => boolean, change: (leaf: Block) => Run[]): Block[] {
  if (!block.children) return blocksOf(change(block), leafOf);
  const children: Block[] = [];
  for (const child of block.children) {
    if (skips(child)) children.push(child);
    else for (const part of rewritten(child, skips, change)) children.push(part);
  }
  return blocksOf(children, parentOf);
}

/** What a block becomes with more runs at its end. */
function extended({ runs, children }: Block, more: readonly Run[]): Block[] {
  return children
    ? blocksOf([...children.slice(0, -1), ...extended(children.at(-1)!, more)], parentOf)
    : blocksOf([...runs, ...more], leafOf);
}

/** Visits the runs in order, apart from those in the blocks that `skips` picks. */
function visitRuns(block: Block, visit: (run: Run) => unknown, skips?: (block: Block) => boolean): void {
  if (skips?.(block)) return;
  for (const run of block.runs) visit(run);
  for (const child of block.children ?? []) visitRuns(child, visit, skips);
}

/** A spread would give each list room for 17 more. */
const toggled = ([text, toggles]: Run, stamp: Stamp): Run => [text, toggles.concat([stamp])];

function takenBack(run: Run, seq: number, whole: boolean, stamp: Stamp): Run {
  const toggles = run[1];
  const isOwn = (toggle: Stamp) => toggle[whole ? 1 : 0] === seq;
  const [first, last] = [toggles.findIndex(isOwn), toggles.findLastIndex(isOwn)];
  const changed = first >= 0 && first % 2 === last % 2;
  return changed && isShown(toggles) === (last % 2 === 0) ? toggled(run, stamp) : run;
}

/** For working out a change without making it. */
export const nextStamp = ({ last }: Characters): Stamp => [last + 1, 0];

export class Characters {
  private constructor(
    private readonly root: Block,
    /** No later event has changed it. */
    readonly last: number,
  ) {}

  /** From saved runs, or from a text that has not been edited yet. */
  static from(source: readonly Run[] | string): Characters {
    const root = rootOf(blocksOf<Run>(typeof source === 'string' ? [[source, [[0, 0]]]] : source, leafOf));
    return new Characters(root, root.last);
  }

  runs(): Run[] {
    const runs: Run[] = [];
    visitRuns(this.root, (run) => runs.push(run));
    return runs;
  }

  value(): string {
    const shown: string[] = [];
    visitRuns(this.root, (run) => isShown(run[1]) && shown.push(run[0]));
    return shown.join('');
  }

  /**
   * Makes edits whose offsets are in the text as it was after the event `base`, or says why they don't fit it. An
   * insertion goes directly before the character that had its offset, and so after those inserted there since.
   */
  edit(base: number, edits: TextEdits, stamp: Stamp): Characters | string {
    let [at, next, removeUntil] = [0, 0, 0];
    let fault: string | undefined;
    const startEditsHere = (runs: Run[]) => {
      while (at >= removeUntil && edits[next]?.[0] === at) {
        const [, remove, insert] = edits[next++]!;
        if (insert) runs.push([insert, [stamp]]);
        removeUntil = at + remove;
      }
    };
    /** The next offset at which an edit starts or ends. */
    const boundary = () => (at < removeUntil ? removeUntil : (edits[next]?.[0] ?? Infinity));

    const skips = (block: Block) => {
      if (block.children && block.last > base) return false;
      const length = block.last <= base ? block.length : lengthOf(block.runs, base);
      if (at < removeUntil || boundary() < at + length) return false;
      at += length;
      return true;
    };
    const change = (block: Block) => {
      const runs: Run[] = [];
      for (const run of block.runs) {
        const [text, toggles] = run;
        let from = isShown(toggles, base) ? 0 : text.length;
        if (from) runs.push(run);
        while (from < text.length) {
          startEditsHere(runs);
          const to = Math.min(text.length, from + boundary() - at);
          if (splitsPair(text, to))
            fault ??= `have the offset ${boundary()}, which is inside a surrogate pair`;
          if (at < removeUntil && isShown(toggles))
            runs.push(toggled([text.slice(from, to), toggles], stamp));
          else runs.push(to - from === text.length ? run : [text.slice(from, to), toggles]);
          at += to - from;
          from = to;
        }
      }
      return runs;
    };
    const { root } = this.rewritten(skips, change, stamp);
    if (fault) return fault;

    const appended: Run[] = [];
    startEditsHere(appended);
    if (boundary() < Infinity) return `go past its end: it had ${at} UTF-16 units after event ${base}`;
    return new Characters(appended.length ? rootOf(extended(root, appended)) : root, stamp[0]);
  }

  /** Hides what an event or its `whole` group showed, and shows what it hid, unless that has happened since. */
  takeBack(seq: number, whole: boolean, stamp: Stamp): Characters {
    const skips = (block: Block) => block.last < seq || !mentions(block, seq);
    return this.rewritten(skips, ({ runs }) => runs.map((run) => takenBack(run, seq, whole, stamp)), stamp);
  }

  /** Takes back each of these events in turn, in one pass. */
  takeBackAll(seqs: readonly number[], stamp: Stamp): Characters {
    if (seqs.length < 2) return seqs.length ? this.takeBack(seqs[0]!, false, stamp) : this;
    const turns = new Map(seqs.map((seq, at) => [seq, at]));
    const oldest = seqs.reduce((a, b) => Math.min(a, b));
    const change = (run: Run) => {
      // Most runs were typed and never touched again.
      if (run[1].length === 1) return turns.has(run[1][0]![0]) ? toggled(run, stamp) : run;
      return [...new Set(run[1].map(([seq]) => seq))]
        .filter((seq) => turns.has(seq))
        .sort((a, b) => turns.get(a)! - turns.get(b)!)
        .reduce((result, seq) => takenBack(result, seq, false, stamp), run);
    };
    return this.rewritten(
      ({ last }) => last < oldest,
      ({ runs }) => runs.map(change),
      stamp,
    );
  }

  /** Shows just the characters that were shown after an event, but for what the later events `including` did to them. */
  asOf(seq: number, stamp: Stamp, including: readonly number[] = []): Characters {
    const asThen = (run: Run) => {
      const then = including.findLast((later) => later > seq && run[1].some(([own]) => own === later)) ?? seq;
      return isShown(run[1]) === isShown(run[1], then) ? run : toggled(run, stamp);
    };
    return this.rewritten(
      ({ last }) => last <= seq,
      ({ runs }) => runs.map(asThen),
      stamp,
    );
  }

  /**
   * The edits that lead from an earlier version of these characters to this one, and those that lead back. Changes
   * that touch are one edit, unless `inOrder`: then an insertion that lies after a removal is an edit of its own.
   */
  since({ last: seq }: Pick<Characters, 'last'>, inOrder = false): { edits: TextEdits; inverse: TextEdits } {
    const [edits, inverse] = [[] as TextEdit[], [] as TextEdit[]];
    let [oldAt, newAt, removed, inserted] = [0, 0, '', ''];
    const keep = (length: number) => {
      if (length && (removed || inserted)) flush();
      oldAt += length;
      newAt += length;
    };
    const flush = () => {
      edits.push([oldAt, removed.length, inserted]);
      inverse.push([newAt, inserted.length, removed]);
      [oldAt, newAt, removed, inserted] = [oldAt + removed.length, newAt + inserted.length, '', ''];
    };
    const skips = ({ last, length }: Block) => {
      if (last <= seq) keep(length);
      return last <= seq;
    };
    const visit = ([text, toggles]: Run) => {
      const [was, is] = [isShown(toggles, seq), isShown(toggles)];
      if (inOrder && removed && is && !was) flush();
      if (was && is) keep(text.length);
      else if (was) removed += text;
      else if (is) inserted += text;
    };
    visitRuns(this.root, visit, skips);
    if (removed || inserted) flush();
    return { edits, inverse };
  }

  private rewritten(
    skips: (block: Block) => boolean,
    change: (leaf: Block) => Run[],
    stamp: Stamp,
  ): Characters {
    const { root } = this;
    return new Characters(skips(root) ? root : rootOf(rewritten(root, skips, change)), stamp[0]);
  }
}
