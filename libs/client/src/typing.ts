/**
 * The changes of text that await the server, and how they move past other people's.
 *
 * A text's pending changes form a chain of steps. The first step's offsets are in the text as it was after a known
 * event, and each other's are in what the step before it leaves. Only the first step is in flight, since a command
 * can't name characters that the server hasn't got yet.
 *
 * Someone else's edit that arrives live is transformed through the chain, and shows at once. Whenever that isn't
 * possible, as after a reconnect or a snapshot, the chain keeps showing its own older text. Its first step then asks
 * the server what it has missed, and the answer brings the chain up to date.
 */
import {
  composeEdits,
  edited,
  editsFrom,
  equal,
  invertEdits,
  outlineOf,
  rebased,
  textOf,
  transformEdits,
  type Command,
  type Patch,
  type TextEditArgs,
  type TextEdits,
} from '#engine';
import { TurnbackError, type CommandRequest, type CommandResult } from '#protocol';
import { versioned, type Outbox, type OutboxItem, type Queued } from './outbox.js';
import type { Replica } from './replica.js';

interface Chain {
  readonly path: string;
  readonly steps: OutboxItem[];
  /** The text that the first step's offsets are in. After a reload it may be unknown, and the chain is not shown. */
  text?: string;
  /** The event after which the text was so. Absent while that text is only the prediction of an earlier command. */
  seq?: number;
  /** While `seq` is absent: the others' edits since the prediction, moved past it. The action may yet overwrite them. */
  missed: TextEdits;
  /** The text that the steps predicted so far leave. */
  end?: string;
  /** Someone has removed text that the first step touches, so only the server can order further insertions there. */
  overlapped?: boolean;
  /** The first step was sent with `textAt`. The answer has the others' edits, so they must not be applied before it. */
  asked?: boolean;
}

/** Composing ends at about this many bytes, since each keystroke copies and stores the whole step. */
const COMPOSED_BYTES = 4000;

/** How many of a chain's latest steps are predicted in full. Each such prediction holds a copy of the text. */
const PREDICTED_STEPS = 100;

const editsOf = (step: OutboxItem) => step.queued.typing!.edits;
const argsOf = (step: OutboxItem) => step.queued.command.args as Partial<TextEditArgs>;
/** Once a `text.edit` has its base, it may have been sent, and its args must not change. */
const isOpen = (step: OutboxItem) =>
  step.queued.command.type === 'text.edit' && argsOf(step).base === undefined;

export class Typing {
  private chains: Chain[] = [];
  private readonly chainOf = new Map<OutboxItem, Chain>();

  /** `onShift` is told of the changes that reach the end of a path's chain, which is the text that is shown. */
  constructor(
    private readonly outbox: Outbox,
    private readonly replica: Replica,
    private readonly onShift: (path: string, edits: TextEdits) => void,
  ) {}

  /** Puts a step in its chain. */
  add(step: OutboxItem): void {
    const { typing, lane } = step.queued;
    if (!typing || this.chainOf.get(step)) return;
    const { path, seq, text } = typing;
    const follows = (chain: Chain) => chain.path === path && chain.steps[0]!.queued.lane === lane;
    let chain = seq === undefined && text === undefined && this.chains.findLast(follows);
    if (!chain) this.chains.push((chain = { path, seq, text, steps: [], missed: [] }));
    chain.steps.push(step);
    this.chainOf.set(step, chain);
  }

  /** Adds and shows a step that `placeFor` has placed on the text `before`. */
  addNew(step: OutboxItem, before: string): void {
    this.add(step);
    const chain = this.chainOf.get(step)!;
    this.recover(chain);
    this.replica.showText(chain.path, (chain.end = edited(before, editsOf(step))));
  }

  /** How to store a new step on the text that is shown: in a chain, whose lane it takes, or at the start of one. */
  placeFor({ path, edits }: Pick<TextEditArgs, 'path' | 'edits'>): Partial<Queued> | undefined {
    const { replica } = this;
    const [chain, text] = [this.shown(path), replica.text(path)];
    if (text === undefined) return undefined;
    if (chain && chain.end === text) return { typing: { path, edits }, lane: chain.steps[0]!.queued.lane };
    const isConfirmed =
      !chain &&
      text === replica.confirmedText(path) &&
      !replica.predictions().some(({ writes }) => writes.some((op) => path.startsWith(`${op.path}/`)));
    return { typing: isConfirmed ? { path, edits, seq: replica.cursor.seq } : { path, edits, text } };
  }

  /** Adds edits to the last command, and shows them, if that is unsent typing of the same text and group. Returns it if so. */
  compose(path: string, edits: TextEdits, group: string): OutboxItem | undefined {
    const [chain, last] = [this.shown(path), this.outbox.last];
    const isNext = last?.settle && last === chain?.steps.at(-1) && last.queued.command.group === group;
    if (!isNext || !isOpen(last)) return undefined;
    const both = composeEdits(editsOf(last), edits);
    if (JSON.stringify(both).length > COMPOSED_BYTES) return undefined;
    this.update(last, { edits: both });
    this.replica.showText(path, (chain!.end = edited(chain!.end, edits)));
    return last;
  }

  /** Shows a command's effect. For a step, `predict` adds its entry and its stamps, and the chain gives the text. */
  show(item: OutboxItem, predict: (command: Command, entryOnly?: boolean) => unknown): void {
    const { replica } = this;
    const [chain, command] = [this.chainOf.get(item), versioned(item.queued)];
    if (!chain) return void predict(command);
    const { path, steps } = chain;
    if (item === steps[0]) this.recover(chain);
    const [before, edits] = [replica.text(path), editsOf(item)];
    const isOld = item.queued.order < (steps.at(-PREDICTED_STEPS)?.queued.order ?? 0);
    if (command.type === 'text.edit') predict({ ...command, args: { path, edits } }, isOld);
    else predict(command);
    chain.end = chain.text === undefined ? before : edited(item === steps[0] ? chain.text : chain.end, edits);
    replica.showText(path, textOf(chain.end));
  }

  /** The edits that lead from the confirmed text to the one that is shown, unless the chain is behind. */
  unconfirmed(path: string): TextEdits | undefined {
    return this.shown(path)?.steps.map(editsOf).reduce(composeEdits);
  }

  /**
   * What a command's frame has besides the stored command. Undefined if it must wait for an earlier one's answer.
   * `diff` places typing that was done on the prediction of an action, if the server's result differs.
   */
  prepare(item: OutboxItem, diff = editsFrom): Pick<CommandRequest, 'textAt'> | undefined {
    const chain = this.chainOf.get(item);
    if (!chain) return {};
    const { path } = chain;
    const confirmed = this.replica.confirmedText(path);
    if (chain.seq === undefined && item === this.outbox.first) {
      if (confirmed !== undefined) this.shift(chain, diff(chain.text!, confirmed, chain.missed));
      chain.seq = this.replica.cursor.seq;
    }
    const { seq } = chain;
    if (item !== chain.steps[0] || seq === undefined) return undefined;
    if (isOpen(item)) this.setBase(item, seq);
    chain.asked = !!item.events || !this.isCurrent(chain);
    return chain.asked ? { textAt: { path, seq, ...outlineOf(editsOf(item)) } } : {};
  }

  /**
   * Makes a step ready to send, if a result that is not applied yet shows that the step before it was committed just as
   * it was sent. Returns whether it did.
   */
  prepareEarly(step: OutboxItem, { id, events: [event, another], missed }: CommandResult): boolean {
    const { path, steps = [] } = this.chainOf.get(step) ?? {};
    const previous = steps[steps.indexOf(step) - 1];
    if (previous?.queued.command.id !== id || another || missed) return false;
    // An event has `textCauses` if the text had changed since its base. A read rule may strip that, with the label.
    if (!event?.label || event.textCauses) return false;
    const expected = { op: 'edit', path, edits: editsOf(previous) };
    const isReady = isOpen(step) && event.writes.some((op) => equal(op, expected));
    if (isReady) this.setBase(step, event.seq);
    return isReady;
  }

  /**
   * Call it before confirmed writes are applied. `own` lists the user's commands in them, if they arrived live.
   * `hasOwn` says whether any of them is the user's.
   */
  note(writes: Patch, seq: number, own: readonly string[] | undefined, hasOwn: boolean): void {
    for (const op of writes) {
      if (op.op !== 'edit') continue;
      const { path, edits } = op;
      if (!this.shown(path)) this.onShift(path, edits);
      for (const chain of this.chains) {
        if (chain.path !== path) continue;
        if (chain.seq === undefined && !hasOwn) {
          const predicted = editsFrom(
            textOf(this.replica.confirmedText(path)),
            edited(chain.text, chain.missed),
          );
          chain.missed = composeEdits(chain.missed, transformEdits(predicted, edits)[1]);
        }
        if (!own || !(chain.seq! < seq) || !this.isCurrent(chain)) continue;
        const first = chain.steps[0]!;
        if (own.includes(first.queued.command.id)) {
          const [mine, text] = [editsOf(first), chain.text];
          if (equal(mine, edits) || edited(text, mine) === edited(text, edits)) this.advance(chain, [], seq);
          continue;
        }
        chain.overlapped ||= transformEdits(editsOf(first), edits)[2];
        if (chain.asked || (chain.overlapped && edits.some(([, , insert]) => insert))) continue;
        this.shift(chain, edits);
        chain.seq = seq;
      }
    }
  }

  /** Takes an answered step off its chain. Returns false if it must be sent again, to learn what the chain missed. */
  answer(step: OutboxItem, answer: CommandResult | TurnbackError): boolean {
    const chain = this.chainOf.get(step);
    if (!chain) return true;
    if (step !== chain.steps[0]) return false;
    const { events, missed } = answer as Partial<CommandResult>;
    if (!(answer instanceof TurnbackError) && events!.length && !missed) {
      step.events ??= [];
      return false;
    }
    const { text, steps } = chain;
    const [edits, inverse] = [missed?.edits, invertEdits(editsOf(step), text)];
    // Later steps in text that has been deleted meanwhile keep their places in it only if they keep their base.
    const rest = steps.slice(1).map(editsOf);
    if (edits && (!rebased(rest, edits).overlaps || rebased(rest, inverse).overlaps))
      this.advance(chain, edits, missed!.seq);
    else this.advance(chain, inverse, chain.seq);
    return true;
  }

  /** Stores where each chain starts. The text goes with that only if the stored state doesn't have it. */
  save(): void {
    const { seq } = this.replica.cursor;
    for (const chain of this.chains) {
      const first = chain.steps[0]!;
      if (first.sent && chain.seq! < seq && this.isCurrent(chain)) chain.seq = seq;
      this.update(first, { seq: chain.seq, text: chain.seq === seq ? undefined : chain.text });
    }
  }

  private setBase(step: OutboxItem, base: number): void {
    const { command, typing } = step.queued;
    this.outbox.update(step, {
      command: { ...command, args: { path: typing!.path, base, edits: typing!.edits } },
    });
  }

  private shown(path: string): Chain | undefined {
    return this.chains.findLast((chain) => chain.path === path && chain.text !== undefined);
  }

  /** Takes a chain's text from the confirmed state, if that is where it starts and no other's typing would be hidden. */
  private recover(chain: Chain): void {
    const { path, seq } = chain;
    const last = this.chains.findLast((each) => each.path === path)!;
    // A chain without a `seq` was typed on top of the earlier ones.
    const isSafe = chain === last ? !this.shown(path) : last.seq === undefined;
    if (seq === this.replica.cursor.seq && isSafe) chain.text ??= this.replica.confirmedText(path);
  }

  private isCurrent({ path, text }: Chain): boolean {
    return text !== undefined && text === this.replica.confirmedText(path);
  }

  /** Drops the first step. `edits` lead from the text that it left to the one after the event `seq`. */
  private advance(chain: Chain, edits: TextEdits, seq?: number): void {
    const first = chain.steps.shift()!;
    if (chain.text !== undefined) chain.text = edited(chain.text, editsOf(first));
    this.shift(chain, edits);
    this.chainOf.delete(first);
    this.outbox.update(first, { typing: undefined });
    [chain.seq, chain.overlapped, chain.asked] = [seq, false, false];
    this.chains = this.chains.filter(({ steps }) => steps.length);
  }

  /** Moves a chain past someone else's edits of its text. */
  private shift(chain: Chain, edits: TextEdits): void {
    if (!edits.length) return;
    const { steps, theirs } = rebased(chain.steps.map(editsOf), edits);
    steps.forEach((edits, at) => this.update(chain.steps[at]!, { edits }));
    if (chain.text !== undefined) chain.text = edited(chain.text, edits);
    if (chain === this.shown(chain.path)) this.onShift(chain.path, theirs);
  }

  private update(step: OutboxItem, changes: object): void {
    const typing = { ...step.queued.typing!, ...changes };
    if (!equal(typing, step.queued.typing)) this.outbox.update(step, { typing });
  }
}
