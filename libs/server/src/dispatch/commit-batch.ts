import { performance } from 'node:perf_hooks';
import {
  NO_HISTORY,
  decideInSteps,
  equal,
  indexesOf,
  isRefusal,
  UNSEEN,
  keysOf,
  noSuchStream,
  refuse,
  rewindInSteps,
  scopeOf,
  summarize,
  type CommandContext,
  type Fact,
  type Journal,
  type JsonObject,
  type MissingEvents,
  type ReadFilter,
  type RecordOps,
  type Refusal,
  type RefusalCode,
  type Role,
  type State,
  stateViewOf,
} from '#engine';
import type { IndexWork, Steps } from '#engine/large/index';
import { bytesOf, seal, sizeOf, type Append, type Row, type Stored, type LoadedStream } from '#log';
import { errorText } from '#local/failure';
import { isLong } from '#log/loaded-stream';
import type { NameRow, Names } from '#log/names';
import { longBodyOf } from '#log/long-bodies';
import { sizeInSteps } from '#log/size';
import { inSlices } from '#log/slices';
import { isTransient, type Cursor } from '#protocol';
import { filterOf, previewFor, visibleTo } from '../access/live.js';
import type { SizeLimits } from '../limits/sizes.js';
import { indexForCommits } from './commit-indexes.js';
import { mayBeOwnValues, withOwnVersions, writesAtHand } from './own-versions.js';
import { hiddenBase, judgePastTexts, missedText, type PastText } from './past-texts.js';
import { LOG_MOVED, published, type Answer, type QueuedCommand, type Published } from './queued-command.js';
import { completedSeen, noteOwnCommand, recordsToLookUp } from './unseen-records.js';

/** A batch ends at any of these limits, so that one busy stream can't delay the others for long. */
const BATCH_LIMITS = { commands: 500, bytes: 2 * 1024 * 1024, ms: 25 };

/** Nodes' clocks may differ by this much. A stream's time goes back only if the clock is further behind it. */
const CLOCK_SKEW_MS = 10_000;

/** What a command needs before it can be decided: old events, whether the stream holds these blobs, what `prepare` reads, or an index. */
export type MissingData =
  | MissingEvents
  | { readonly blobs: readonly string[] }
  | { readonly unprepared: true }
  | { readonly unseen: readonly RecordOps[] }
  | { readonly ownVersions: true }
  | { readonly pastText: PastText }
  | { readonly indexWork: IndexWork }
  | { readonly resent: readonly Stored[] };

/** The refusal for a blob that a stream doesn't hold, whether or not another does. */
export const noSuchBlob = (stream: string, hash: string) =>
  refuse('not_found', `${stream} holds no blob ${hash}`);

/** A command and its answer. `made` is empty unless it appends events in this batch. */
export interface Step {
  readonly queued: QueuedCommand;
  readonly answer: Answer | Refusal;
  readonly made: readonly Published[];
}

/**
 * The commands of one stream that go in one commit. Each is decided on the state that the one before it left.
 * Nobody sees the changes until the commit succeeds; if it fails, `rollBack` restores the state.
 */
export class CommitBatch {
  readonly steps: Step[] = [];
  readonly from: Cursor;
  private readonly rows: Row[] = [];
  private readonly byCommand = new Map<string, Stored[]>();
  private readonly journal: Journal = [];
  private readonly unsavedNames = new Map<string, NameRow>();
  private readonly keys: string[] = [];
  private answers: Record<string, RefusalCode | null> | undefined;
  private members: Record<string, Role | null> | undefined;
  private blobs: string[] | undefined;
  private bytes = 0;
  private readonly deadline = performance.now() + BATCH_LIMITS.ms;

  constructor(
    private readonly loaded: LoadedStream,
    private readonly names: Names,
    private readonly limits: SizeLimits,
  ) {
    this.from = loaded.cursor;
  }

  get full(): boolean {
    const { commands, bytes } = BATCH_LIMITS;
    return this.steps.length >= commands || this.bytes >= bytes || performance.now() > this.deadline;
  }

  /** Decides a command, or returns what must be read first. A long one takes breaks, and gives a promise. */
  add(queued: QueuedCommand): MissingData | undefined | Promise<MissingData | undefined> {
    const steps = this.addInSteps(queued);
    const first = steps.next();
    return first.done ? first.value : this.withBreaks(queued, steps);
  }

  /** Makes a migration the whole of an empty batch. */
  addMigration(queued: QueuedCommand): Promise<undefined> {
    return this.withBreaks(queued, this.migrate(queued));
  }

  private async withBreaks<T>({ checked, sender }: QueuedCommand, steps: Steps<T>): Promise<T> {
    // A commit with a wrong guess at a name's id is made again, which a long one should not risk. The steps must end
    // even if this fails, since they may have trial edits to take back.
    for (const name of [sender.actor, sender.device, sender.credential])
      if (name !== null) await this.names.idFor(name).catch(() => {});
    const result = await inSlices(steps);
    await indexForCommits(checked.kind, this.loaded);
    return result;
  }

  private *addInSteps(queued: QueuedCommand): Steps<MissingData | undefined> {
    const { kind, stream, command } = queued.checked;
    // Nothing is kept for a stranger, who could name any number of streams.
    if (command.seenAt !== undefined && this.mayRead(queued)) noteOwnCommand(queued, this.loaded.model.seq);
    const earlier = queued.earlier ?? this.byCommand.get(command.id);
    const filter = filterOf(this.loaded, queued.sender);
    const pastText = filter && judgePastTexts(filter, queued);
    if (pastText) return { pastText };
    if (earlier && filter && !queued.earlierVisible && earlier[0]!.event.actor === queued.sender.actor)
      return { resent: earlier };
    if (earlier) return this.addStep(queued, this.answerResend(queued, earlier));
    if ((queued.atSeq ?? this.loaded.model.seq) !== this.loaded.model.seq)
      return this.addStep(queued, LOG_MOVED);
    const key = keyOf(queued);
    const answered = queued.answered !== undefined ? queued.answered : this.answers?.[key!];
    // Only a refusal's code is stored, so a conflict is decided again to say what it would overwrite.
    const explains = answered === 'conflict' && command.seen && !queued.knownAnswer;
    if (answered !== undefined && !explains)
      return this.addStep(queued, answered ? refusedBefore(command.id, answered) : this.answer(queued, []));
    if (queued.knownAnswer) return this.addStepWithoutEvents(queued, queued.knownAnswer);
    const hidden = filter && hiddenBase(this.loaded.model, queued);
    if (hidden) return this.addStepWithoutEvents(queued, hidden);
    if (queued.prepare && queued.preparedAt !== this.loaded.hash) return { unprepared: true };

    const seen = typeof command.seen === 'object' && completedSeen(command.seen, queued, this.loaded);
    let given = seen ? { ...command, seen } : command;
    if (command.group && !this.limits.mayGroup(this.loaded)) given = { ...given, group: undefined };
    const { model, large } = this.loaded;
    const steps = decideInSteps(kind, model, given, this.contextOf(queued, filter));
    const facts = yield* large?.attemptSteps(steps, queued.indexWork) ?? steps;
    if (!Array.isArray(facts) && !isRefusal(facts)) return facts;
    if (isRefusal(facts) && mayBeOwnValues(this.loaded, queued, facts)) {
      const writes = writesAtHand(this.loaded, queued, this);
      if (!writes) return { ownVersions: true };
      queued.withOwnVersions = withOwnVersions(this.loaded, queued, writes);
      return yield* this.addInSteps(queued);
    }
    const unseen = !isRefusal(facts) && recordsToLookUp(this.loaded, queued, facts, this);
    if (unseen) return { unseen };
    if (answered)
      return this.addStep(
        queued,
        isRefusal(facts) && facts.overwrites ? facts : refusedBefore(command.id, answered),
      );
    if (isRefusal(facts)) return this.addStepWithoutEvents(queued, facts);
    const sizes: number[] = [];
    // An erasure only makes a stream smaller.
    for (const fact of facts)
      sizes.push(fact.baseline ? 0 : isLong(fact) ? yield* sizeInSteps(fact) : sizeOf(fact));
    const writeRefusal =
      facts.length &&
      (queued.writeRefusal ?? this.limits.refusalFor(queued.sender, this.loaded, facts, sizes));
    if (writeRefusal) return this.addStepWithoutEvents(queued, writeRefusal);
    if (facts.some(({ blobs }) => blobs)) {
      const blobs = facts.flatMap((fact) => fact.blobs ?? []);
      if (!blobs.every((hash) => queued.hasBlob?.has(hash))) return { blobs };
      const lacking = blobs.find((hash) => !queued.hasBlob!.get(hash));
      if (lacking !== undefined) return this.addStepWithoutEvents(queued, noSuchBlob(stream, lacking));
      // The commit checks again, under the lock that a sweep takes.
      if (!command.dryRun) this.blobs = blobs.concat(this.blobs ?? []);
    }
    if (command.dryRun) {
      this.bytes += facts.some(isLong) ? BATCH_LIMITS.bytes : sizeOf(facts);
      return this.addStep(queued, {
        ...this.answer(queued, []),
        preview: filter ? previewFor(filter, facts) : facts,
      });
    }
    if (!facts.length) return this.addStepWithoutEvents(queued, this.answer(queued, []));
    if (key) this.keys.push(key);
    const known = command.seen === UNSEEN ? UNSEEN : seen;
    if (known) for (const fact of facts) queued.ownWrites?.note(this.loaded.model, known, fact);
    // They may be very many, and a batch that fails reads them again.
    queued.fetched = undefined;
    const made = yield* this.append(queued, facts);
    if (command.type === 'stream.create' && command.seenAt !== undefined) noteOwnCommand(queued, 0);
    return this.addStep(queued, this.answer(queued, made), made);
  }

  private *migrate(queued: QueuedCommand): Steps<undefined> {
    if (queued.writeRefusal) return this.addStep(queued, queued.writeRefusal);
    const { kind, stream, command } = queued.checked;
    const { model, at } = this.loaded;
    const made: Published[] = [];
    try {
      for (const facts of kind.migrate(kind, model, command.id, { stream, now: stampAfter(at) })) {
        yield;
        made.push(...(yield* this.append(queued, facts)));
        yield;
      }
    } catch (error) {
      yield* rewindInSteps(this.journal);
      this.rows.length = 0;
      const detail = `The migration of ${stream} to version ${kind.version} failed, and changed nothing. ${errorText(error)}`;
      return this.addStep(queued, refuse('internal', detail));
    }
    return this.addStep(queued, this.answer(queued, []), made);
  }

  /** The ids of the commands that append nothing. No unique key will show if one of them was a resend. */
  idsWithoutEvents(): string[] {
    const ids = this.steps.filter(({ queued, made }) => !made.length && !queued.earlier);
    return ids.map(({ queued }) => queued.checked.command.id);
  }

  /** What to commit, if anything. */
  toAppend(): Append | undefined {
    const { loaded, from, rows, bytes, members, blobs, keys, answers } = this;
    if (!rows.length && !answers) return undefined;
    const { kind } = this.steps[0]!.queued.checked;
    const next = kind.timer?.next(indexesOf(kind, loaded.model));
    return {
      stream: loaded.stream,
      from,
      rows,
      bytes,
      members,
      blobs,
      names: this.unsavedNames,
      keys,
      answers,
      wakeAt: next ? new Date(next).toJSON() : null,
    };
  }

  /** A migration has a change for every record to take back, so this takes breaks. */
  async rollBack(): Promise<void> {
    await inSlices(rewindInSteps(this.journal));
  }

  private contextOf(
    { checked, sender, fetched, ownWrites }: QueuedCommand,
    filter?: ReadFilter,
  ): CommandContext {
    const { actor, device, privileged, credential } = sender;
    const now = stampAfter(this.loaded.at);
    return {
      stream: checked.stream,
      actor,
      device,
      privileged,
      filter,
      now,
      fetched,
      ownWrites,
      credential,
    };
  }

  private addStep(
    queued: QueuedCommand,
    answer: Answer | Refusal,
    made: readonly Published[] = [],
  ): undefined {
    this.steps.push({ queued, answer, made });
  }

  /** The log won't show that this command was answered, so its answer is stored. */
  private addStepWithoutEvents(queued: QueuedCommand, answer: Answer | Refusal): undefined {
    const key = keyOf(queued);
    const code = isRefusal(answer) ? answer.code : null;
    if (key && !(code && isTransient(code))) (this.answers ??= {})[key] = code;
    return this.addStep(queued, answer);
  }

  private readonly idOf = (name: string) => this.names.idOf(name, this.unsavedNames);

  private *append({ checked, sender }: QueuedCommand, facts: readonly Fact[]): Steps<Published[]> {
    const { loaded } = this;
    const stored = this.byCommand.get(checked.command.id) ?? [];
    const made: Published[] = [];
    for (const fact of facts) {
      const part = stored.length;
      const provenance = { part, request: part ? null : checked.request, credential: sender.credential };
      const long = isLong(fact) ? yield* longBodyOf(fact, provenance.request) : undefined;
      const sealed = seal(fact, loaded.hash, provenance, this.idOf, long);
      const { row, event, json } = sealed;
      const bytes = bytesOf(row);
      const replaced =
        event.baseline && Object.keys({ ...loaded.model.state.members, ...event.baseline.members });
      const traced = long
        ? yield* loaded.applyInSteps(event, bytes, this.journal)
        : loaded.apply(event, bytes, this.journal);
      this.bytes += bytes;
      this.rows.push(row);
      stored.push(sealed);
      for (const user of replaced ?? membersTouchedBy(event))
        (this.members ??= {})[user] = loaded.model.role(user) ?? null;
      made.push(published(loaded, event, traced, json));
    }
    if (stored.length) this.byCommand.set(checked.command.id, stored);
    return made;
  }

  /** Idempotency: the original answer, if this is the same command again, and a refusal if its id was reused. */
  private answerResend(queued: QueuedCommand, earlier: readonly Stored[]): Answer | Refusal {
    const { checked, sender } = queued;
    const { row, event } = earlier[0]!;
    for (const stored of earlier) this.bytes += bytesOf(stored.row);
    const sameRequest = row.request === null || equal(JSON.parse(row.request), JSON.parse(checked.request));
    if (event.actor === sender.actor && sameRequest) {
      if (checked.command.dryRun) return { ...this.answer(queued, []), preview: [] };
      const events = earlier.map(({ event: whole }, at) => {
        const event = queued.earlierVisible?.[at] ?? whole;
        return { event, json: JSON.stringify(event), scope: whole.scope };
      });
      return this.answer(queued, events);
    }
    if (this.mayRead(queued))
      return refuse('id_reused', `The id ${row.command} was used for a different command`);
    return checked.command.type === 'stream.create'
      ? refuse('conflict', `The name ${checked.stream} is taken`)
      : noSuchStream(checked.stream);
  }

  private mayRead({ sender }: QueuedCommand): boolean {
    return sender.privileged ?? this.loaded.model.role(sender.actor) !== undefined;
  }

  private summaryFor(queued: QueuedCommand, filter: ReadFilter | undefined): JsonObject | undefined {
    const { kind } = queued.checked;
    const view = stateViewOf(filter ?? this.loaded.model);
    return this.mayRead(queued) ? kind.summary!(view as State) : undefined;
  }

  private answer(queued: QueuedCommand, events: readonly Published[]): Answer {
    const { kind, stream, command } = queued.checked;
    const { model } = this.loaded;
    const scope =
      events.find(({ scope }) => scope)?.scope ?? scopeOf(kind, queued.sender, command.args as JsonObject);
    const history = this.mayRead(queued) ? model.history(scope) : NO_HISTORY;
    const filter = filterOf(this.loaded, queued.sender);
    return {
      id: command.id,
      stream,
      seq: events.at(-1)?.event.seq ?? model.seq,
      events: filter && !queued.earlierVisible ? events.map((each) => visibleTo(filter, each)) : events,
      history: filter ? filter.summary(history) : summarize(history),
      summary: kind.summary && this.summaryFor(queued, filter),
      missed: command.textAt && missedText(model, this.mayRead(queued) && (filter ?? model), queued, events),
    };
  }
}

/** The key under which an answer is stored. A relayed result has none: it must always be recorded. */
export function keyOf({ checked, fromRelay }: QueuedCommand): string | undefined {
  return fromRelay ? undefined : checked.key;
}

function refusedBefore(id: string, code: RefusalCode): Refusal {
  return refuse(code, `The command ${id} was already refused as ${code}; to try again, give it a new id`);
}

/** Formatting a date is slow, and many commands share a millisecond. */
let clock = { ms: 0, iso: '' };

/** The time for an event that follows one stamped `last`. */
function stampAfter(last: string): string {
  const ms = Date.now();
  if (ms !== clock.ms) clock = { ms, iso: new Date(ms).toISOString() };
  return clock.iso < last && Date.parse(last) - ms <= CLOCK_SKEW_MS ? last : clock.iso;
}

/** The users whose membership an event changes. */
export function membersTouchedBy({ type, writes }: Fact): string[] {
  return type === 'stream.create' || type === 'member.set' ? writes.map(({ path }) => keysOf(path)[1]!) : [];
}
