/**
 * What a client believes about one stream: the confirmed state, with predictions on top.
 *
 * Both live in one engine model. Predictions are applied with a journal, so to take in news from
 * the server is to `retract` them all, `confirm` the events, and `predict` what is still pending.
 */
import {
  decide,
  equal,
  isRefusal,
  Model,
  rewind,
  scopeOf,
  summarize,
  NO_HISTORY,
  type Caller,
  type Command,
  type Event,
  type Fact,
  type HistorySummary,
  type Journal,
  type Kind,
  type RawState,
  type Refusal,
  type SavedModel,
  type Stack,
} from '#engine';
import { GENESIS, type Cursor, type HistoryEntry, type Snapshot } from '#protocol';
import { View } from './view.js';

/** The confirmed part of a replica, as JSON. */
export interface Checkpoint {
  readonly model: SavedModel;
  readonly hash: string;
  readonly summary: HistorySummary;
  readonly recent: readonly string[];
}

/** How many of the user's latest commands a replica remembers. */
const RECENT = 100;

/** The caller's history, pending commands included. */
export interface HistoryView extends HistorySummary {
  /** Newest first. Absent where only the server holds the history; `rest.history` reads that in pages. */
  readonly entries?: { readonly undo: readonly HistoryEntry[]; readonly redo: readonly HistoryEntry[] };
}

/** Whether a client holds a kind's history whole, and so can undo without asking. */
export function holdsHistory(kind: Kind | undefined): kind is Kind {
  return kind !== undefined && kind.history.depth !== Infinity;
}

const listed = ({ recent }: Stack): HistoryEntry[] =>
  recent
    .map(({ entry, type, label, at, madeAt, seq }) => ({ entry: entry!, type, label, at: madeAt ?? at, seq }))
    .reverse();

/** A command as its action will see it, with a Standard Schema's defaults. Nothing if the schema objects. */
function asParsed(kind: Kind, command: Command): Command | undefined {
  const schema = kind.actions.get(command.type)?.args;
  if (!schema || !('~standard' in schema)) return command;
  const result = schema['~standard'].validate(command.args);
  if ('then' in result) return void result.catch(() => {});
  return result.issues ? undefined : { ...command, args: result.value };
}

export class Replica {
  /** The last confirmed event. */
  cursor: Cursor = { seq: 0, hash: GENESIS };
  /** The history as the server last described it. */
  summary = summarize(NO_HISTORY);

  /** The user's latest commands that the confirmed state includes. One may still be in a stored outbox. */
  recent: string[] = [];

  private model = new Model();
  private readonly journal: Journal = [];
  private predicted: Fact[] = [];
  private shownPredicted?: readonly Fact[];
  private readonly view = new View();
  private shownHistory: HistoryView = this.summary;

  constructor(
    private readonly stream: string,
    private readonly caller: Caller,
  ) {}

  /** Nothing until the stream has been loaded. */
  state(kind?: Kind): RawState | undefined {
    return this.model.seq ? this.view.of(this.model.state, kind?.collections) : undefined;
  }

  /** The same object as last time, unless it differs. */
  history(kind: Kind | undefined): HistoryView {
    let next: HistoryView = this.summary;
    if (holdsHistory(kind)) {
      const history = this.model.history(scopeOf(kind, this.caller));
      next = { ...summarize(history), entries: { undo: listed(history.undo), redo: listed(history.redo) } };
    }
    return equal(next, this.shownHistory) ? this.shownHistory : (this.shownHistory = next);
  }

  /** The same list as last time, unless something was predicted or retracted since. */
  predictions(): readonly Fact[] {
    return (this.shownPredicted ??= [...this.predicted]);
  }

  /** Runs a command as the server will, and shows its effect. Nothing if that can't be known here. */
  predict(kind: Kind | undefined, command: Command, now: string): Fact[] | Refusal | undefined {
    if (!kind || (!this.model.seq && command.type !== 'stream.create')) return undefined;
    if (command.type.startsWith('history.') && !holdsHistory(kind)) return undefined;
    const parsed = asParsed(kind, command);
    if (!parsed) return undefined;
    const decided = decide(kind, this.model, parsed, { ...this.caller, stream: this.stream, now });
    if (isRefusal(decided)) return decided;
    if ('need' in decided) return undefined;
    for (const fact of decided) {
      this.apply(fact, this.journal);
      this.predicted.push(fact);
      this.shownPredicted = undefined;
    }
    return decided;
  }

  /** Takes back every prediction. All methods below need this first. */
  retract(): void {
    rewind(this.journal);
    for (const { writes } of this.predicted) this.view.touch(writes);
    if (this.predicted.length) [this.predicted, this.shownPredicted] = [[], undefined];
  }

  /** Folds in the event after the cursor. */
  confirm(event: Event): void {
    this.apply(event);
    this.cursor = { seq: event.seq, hash: event.hash };
    if (event.actor === this.caller.actor && this.recent.push(event.command) > RECENT) this.recent.shift();
  }

  /** Starts over from the server's snapshot, or without one from nothing. */
  reset(snapshot?: Snapshot): void {
    const { seq = 0, hash = GENESIS, state = {}, history = summarize(NO_HISTORY), stacks } = snapshot ?? {};
    const scope = (stacks?.undo.recent[0] ?? stacks?.redo.recent[0])?.scope;
    const histories = stacks && scope !== undefined ? [[scope, stacks] as const] : [];
    const recent = snapshot?.committed?.slice(-RECENT) ?? [];
    this.restore({ model: { seq, state, histories }, hash, summary: history, recent });
  }

  restore({ model, hash, summary, recent }: Checkpoint): void {
    this.recent = [...recent];
    [this.model, this.cursor, this.summary] = [new Model(model), { seq: model.seq, hash }, summary];
    this.view.touch();
  }

  /** It shares the live state, so serialise it at once. */
  checkpoint(): Checkpoint {
    return { model: this.model.save(), hash: this.cursor.hash, summary: this.summary, recent: this.recent };
  }

  private apply(fact: Fact, journal?: Journal): void {
    this.model.apply(fact, journal);
    this.view.touch(fact.baseline || fact.collections ? undefined : fact.writes);
  }
}
