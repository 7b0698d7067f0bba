/**
 * A client's copy of one stream: the confirmed state, with optimistic updates (predictions) on top.
 *
 * Both live in one engine model. Predictions are applied with a journal, so events from the
 * server are applied in three steps: `retract` all predictions, `confirm` the events, `predict` what is pending.
 */
import {
  equal,
  byRecord,
  isRefusal,
  keysOf,
  pathOf,
  rewind,
  scopeOf,
  summarize,
  textOf,
  NO_HISTORY,
  type Caller,
  type Command,
  type Event,
  type Fact,
  type HistorySummary,
  type IndexRow,
  type Journal,
  type JsonObject,
  type Kind,
  type RawState,
  type Refusal,
  type ClientModel,
  type Model,
  type Stack,
} from '#engine';
import {
  GENESIS,
  isTransient,
  type Cursor,
  type HeldHistories,
  type HistoryEntry,
  type Snapshot,
  type Summaries,
} from '#protocol';
import { PlainModel } from './plain-model.js';
import { View } from './view.js';
import { SeenRecorder } from './seen-recorder.js';

/** The confirmed part of a replica, as JSON. */
export interface Checkpoint {
  readonly model: ClientModel;
  readonly hash: string;
  readonly summary: HistorySummary;
  /** Format 1 has none, and holds no history but the reader's own. */
  readonly summaries?: Summaries;
  readonly recent: readonly string[];
}

/** How many of the user's latest commands a replica remembers. */
export const RECENT = 100;

/** How many commands' scope args are kept, so that a toast can undo a command by its id alone. */
const SCOPED = 1000;

/** The caller's history, pending commands included. */
export interface HistoryView extends HistorySummary {
  /** Newest first. Absent where only the server holds the history; `rest.history` reads that in pages. */
  readonly entries?: { readonly undo: readonly HistoryEntry[]; readonly redo: readonly HistoryEntry[] };
}

/** Whether clients hold a kind's whole history, and so can predict an undo locally. */
export function holdsHistory(kind: Kind | undefined): kind is Kind {
  return kind !== undefined && kind.history.depth !== Infinity;
}

const listed = ({ recent }: Stack): HistoryEntry[] =>
  recent
    .map(({ entry, type, label, at, madeAt, seq }) => ({ entry: entry!, type, label, at: madeAt ?? at, seq }))
    .reverse();

function textIn(records: Pick<Model, 'get'>, path: string): string | undefined {
  const [collection, id, field] = keysOf(path) as [string, string, string];
  const record = records.get(collection, id);
  return record && textOf(record[field]);
}

export class Replica {
  /** The last confirmed event. */
  cursor: Cursor = { seq: 0, hash: GENESIS };
  /** The history as the server last described it. */
  summary = summarize(NO_HISTORY);
  /** Summaries by scope, for unlimited histories that args select. Absent until a cache of format 1 is replaced. */
  summaries? = new Map<string, HistorySummary>();

  /** The user's latest commands that the confirmed state includes. One may still be in a stored outbox. */
  recent: string[] = [];

  /** Set if the histories were let go while there was no kind. A snapshot brings them back. */
  lacksHistories = false;

  /** An engine model once there is a kind. */
  protected model!: Model | PlainModel;
  private readonly journal: Journal = [];
  private predicted: Fact[] = [];
  /** Whether the predictions begin with a migration. */
  private migrated = false;
  private shownPredicted?: readonly Fact[];
  protected readonly view = new View();
  private readonly shownHistories = new Map<string, HistoryView>();
  /** By path, the confirmed records that predictions have replaced. */
  private readonly replaced = new Map<string, JsonObject | undefined>();
  private readonly scopeArgs = new Map<string, JsonObject>();

  constructor(
    private readonly stream: string,
    protected readonly caller: Caller,
    private readonly kind: () => Kind | undefined,
  ) {
    this.load({ seq: 0, state: {}, histories: [] });
  }

  /** The model, for code that has the kind. */
  protected get folded(): Model {
    return this.model as Model;
  }

  /** Folds the histories if the kind has become known, and returns whether it has. It must hold no predictions. */
  takeKind(): boolean {
    const isNew = !!this.kind() && this.model instanceof PlainModel;
    if (isNew) this.load(this.model.save());
    return isNew;
  }

  limitUnfolded(): void {
    if (this.model instanceof PlainModel) this.model.limitUnfolded();
  }

  /** The version of the kind whose shape the state has. */
  get version(): number {
    return this.model.schema.declarations?.version ?? 1;
  }

  /** Undefined until the stream has been loaded. */
  state(kind?: Kind): RawState | undefined {
    this.migrate(kind);
    return this.model.seq ? this.view.of(this.model.state, kind?.collections) : undefined;
  }

  /** The caller's history. Returns the same object until its content changes. */
  history(kind: Kind | undefined, args?: JsonObject): HistoryView {
    const scope = scopeOf(kind, this.caller, args);
    let next: HistoryView = this.summary;
    if (holdsHistory(kind)) {
      const history = this.folded.history(scope);
      next = { ...summarize(history), entries: { undo: listed(history.undo), redo: listed(history.redo) } };
    } else if (this.summaries && this.scopeArgNames(kind).length) {
      next = this.summaries.get(scope) ?? summarize(NO_HISTORY);
    }
    if (!equal(next, this.shownHistories.get(scope))) this.shownHistories.set(scope, next);
    return this.shownHistories.get(scope)!;
  }

  /** Whether the kind's scope function reads all of these args, so that `history` is correct for them. */
  knowsScope(kind: Kind | undefined, args: JsonObject): boolean {
    const names = this.scopeArgNames(kind, args);
    return !this.lacksHistories && Object.keys(args).every((name) => names.includes(name));
  }

  /** Remembers the args that pick a command's history. */
  noteScope(kind: Kind | undefined, command: Command): void {
    if (typeof kind?.history.scope !== 'function') return;
    const args = (kind.prediction.asParsed(kind, command) ?? command).args as JsonObject;
    const names = this.scopeArgNames(kind, args);
    const { scopeArgs } = this;
    scopeArgs.set(command.id, Object.fromEntries(names.map((name) => [name, args[name]])));
    if (scopeArgs.size > SCOPED) scopeArgs.delete(scopeArgs.keys().next().value!);
  }

  /** The args that pick the history of an entry that this client made recently. */
  scopeArgsOf(entry: string | undefined): JsonObject | undefined {
    return this.scopeArgs.get(entry!);
  }

  /** A record without the predictions. */
  readonly get: Model['get'] = (collection, id) => {
    const path = pathOf(collection, id);
    return this.replaced.has(path) ? this.replaced.get(path) : this.model.get(collection, id);
  };

  /** A text field with the predictions. Undefined if its record is missing. */
  text(path: string, kind?: Kind): string | undefined {
    this.migrate(kind);
    return textIn(this.model, path);
  }

  confirmedText(path: string): string | undefined {
    return textIn(this, path);
  }

  isText(path: string): boolean {
    const [collection, , field] = keysOf(path);
    return this.model.schema.declarations?.fields[collection!]?.[field!] === 'text';
  }

  /** Shows a text's value, as a prediction with no event. */
  showText(path: string, value: string): void {
    const [collection, id, field] = keysOf(path) as [string, string, string];
    const record = this.model.get(collection, id);
    if (record && this.isText(path) && textOf(record[field]) !== value)
      this.suppose(collection, id, { ...record, [field]: value });
  }

  /** The rows of one group of an index, with the predictions. */
  rows(kind: Kind, index: string, group: string | null): readonly IndexRow[] {
    return kind.prediction.rowsOf(this.folded, kind.indexes[index]!, group);
  }

  /** A recorder for the next command to be predicted. Undefined until the stream has been loaded. */
  seenRecorder(): SeenRecorder | undefined {
    return this.model.seq ? new SeenRecorder(this.folded, this.get) : undefined;
  }

  /** The predicted events. Returns the same array until they change. */
  predictions(): readonly Fact[] {
    return (this.shownPredicted ??= [...this.predicted]);
  }

  /** Decides a command as the server will. Undefined if the client lacks the data to do so. */
  private decide(kind: Kind | undefined, command: Command, now: string): Fact[] | Refusal | undefined {
    if (!kind || (!this.model.seq && command.type !== 'stream.create')) return undefined;
    if (command.type.startsWith('history.') && !holdsHistory(kind)) return undefined;
    // The outbox keeps a command's `seen` beside it.
    const parsed = kind.prediction.asParsed(kind, command) as (Command & { seen?: undefined }) | undefined;
    const decided =
      parsed && kind.predict(kind, this.folded, parsed, { ...this.caller, stream: this.stream, now });
    // A transient refusal means that this kind is older than the stream.
    return decided && ('missing' in decided || (isRefusal(decided) && isTransient(decided.code)))
      ? undefined
      : decided;
  }

  /** Decides a command, and shows its effect. */
  predict(
    kind: Kind | undefined,
    command: Command,
    now: string,
    recorder?: SeenRecorder,
  ): Fact[] | Refusal | undefined {
    this.migrate(kind);
    recorder?.noteNamed(command.args, !kind);
    let decided = this.decide(kind && recorder ? recorder.watching(kind, command.type) : kind, command, now);
    if (holdsHistory(kind) && (!decided || this.isUnsure(decided)))
      decided = kind.prediction.moveOnly(kind, this.folded, this.caller, command, now) ?? decided;
    if (!decided || isRefusal(decided)) return decided;
    for (const fact of decided) {
      for (const { collection, id } of byRecord(fact.writes)) {
        recorder?.note(collection, id);
        this.replaced.set(pathOf(collection, id), this.get(collection, id));
      }
      this.apply(fact, this.journal);
      this.predicted.push(fact);
      this.shownPredicted = undefined;
    }
    return decided;
  }

  /** Rolls back every prediction. Call it before any of the methods below. */
  retract(): void {
    rewind(this.journal);
    this.view.touch([...this.replaced.keys()].map((path) => ({ path })));
    this.replaced.clear();
    if (this.migrated) this.view.touch();
    this.migrated = false;
    if (this.predicted.length) [this.predicted, this.shownPredicted] = [[], undefined];
  }

  /** Applies the event after the cursor. */
  confirm(event: Event): void {
    this.apply(event);
    this.cursor = { seq: event.seq, hash: event.hash };
    if (event.actor === this.caller.actor && this.recent.push(event.command) > RECENT) this.recent.shift();
  }

  /** Stores the server's summaries of the histories. */
  describe(summary: HistorySummary, summaries: Summaries = []): void {
    this.summary = summary;
    for (const [scope, each] of summaries) this.summaries?.set(scope, each);
  }

  /** Resets to the server's snapshot, or to an empty state if there is none. */
  reset(snapshot?: Snapshot): void {
    const { seq = 0, hash = GENESIS, state = {}, history = summarize(NO_HISTORY) } = snapshot ?? {};
    const recent = snapshot?.committed?.slice(-RECENT) ?? [];
    this.restore({
      model: { seq, state, histories: [], declarations: snapshot?.declarations },
      hash,
      summary: history,
      recent,
    });
    this.resetHistories(snapshot ?? {});
  }

  /** Replaces all that it holds of any history. */
  resetHistories({ stacks, histories, summaries, marks }: HeldHistories): void {
    const scope = (stacks?.undo.recent[0] ?? stacks?.redo.recent[0])?.scope;
    histories ??= scope === undefined ? [] : [[scope, stacks!]];
    this.model.resetHistories(histories, marks);
    [this.summaries, this.lacksHistories] = [new Map(summaries), false];
  }

  restore({ model, hash, summary, summaries, recent }: Checkpoint): void {
    this.summaries = summaries && new Map(summaries);
    this.recent = [...recent];
    [this.cursor, this.summary] = [{ seq: model.seq, hash }, summary];
    this.load(model);
  }

  /** It shares the live state, so serialise it at once. */
  checkpoint(model: ClientModel = this.model.save()): Checkpoint {
    const { cursor, summary, summaries, recent } = this;
    return {
      model: this.lacksHistories ? { ...model, unfolded: null } : model,
      hash: cursor.hash,
      summary,
      summaries: summaries && [...summaries],
      recent,
    };
  }

  protected load(saved: ClientModel): void {
    this.model = this.kind()?.prediction.modelOf(saved) ?? new PlainModel(saved);
    this.lacksHistories = !!this.kind() && saved.unfolded === null;
    this.view.touch();
  }

  /** After an undo whose writes are unknown, a conflict in the next undo may be false. */
  protected isUnsure(decided: Fact[] | Refusal): boolean {
    const blocked = isRefusal(decided) || decided.some(({ skipped }) => skipped?.length);
    return blocked && this.predicted.some(({ unloaded }) => unloaded);
  }

  /** Changes a record as a prediction does, but with no event. */
  protected suppose(collection: string, id: string, after: JsonObject | undefined): void {
    const [path, before] = [pathOf(collection, id), this.get(collection, id)];
    // The journal restores a replaced record already, and must not keep a copy of a text for each keystroke.
    this.model.suppose([{ collection, id, before, after }], this.replaced.has(path) ? [] : this.journal);
    this.replaced.set(path, before);
    this.view.touch([{ path }]);
  }

  /** Predicts the migration of a state that is older than the kind, as a stored one is after an app's update. */
  private migrate(kind: Kind | undefined): void {
    if (!kind || this.migrated || !this.model.seq || this.version >= kind.version) return;
    const journal: Journal = [];
    this.migrated = true;
    this.journal.push(() => rewind(journal));
    try {
      for (const facts of kind.migrate(kind, this.folded, '', { stream: this.stream, now: '' }))
        for (const fact of facts) this.apply(fact, journal);
    } catch {
      // The server's migration will fail too, and say why.
      rewind(journal);
    }
  }

  private scopeArgNames(kind: Kind | undefined, args?: JsonObject): string[] {
    return kind?.prediction.scopeArgNames(kind, this.caller, args) ?? [];
  }

  private apply(fact: Fact, journal?: Journal): void {
    this.model.apply(fact, journal);
    this.view.touch(fact.baseline || fact.collections ? undefined : fact.writes);
  }
}
