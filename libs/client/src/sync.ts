/**
 * Keeps one user's replica and outbox of one stream in step with the server: it queues, predicts and sends commands.
 *
 * Nothing is sent on a socket until the subscription is answered. Frames are applied in batches: retract the
 * predictions, confirm the events, drop the answered commands, predict the rest. Observers never see the steps
 * between, and a command stops being predicted in the batch that confirms it, so nothing flickers.
 */
import { isRefusal, UNSEEN, type Command, type Fact, type TextEdits } from '#engine';
import { TurnbackError, type CommandResult, type ServerFrame } from '#protocol';
import { versioned, type OutboxItem, type Queued } from './outbox.js';
import { Subscription } from './subscription.js';

/** What a command does to a text that is shown. `by` is the handle that typed it; an undo or a redo has none. */
export interface OwnChange {
  readonly path: string;
  readonly edits: TextEdits;
  readonly by?: object;
}

/** A new command. With `overwrite`, it is not checked against what changes while it waits. */
export interface Submission extends Required<Pick<OutboxItem, 'answer' | 'settle'>> {
  readonly command: Command;
  readonly overwrite?: boolean;
  readonly at: string;
  readonly change?: OwnChange;
}

/**
 * Each batch predicts the whole outbox again, so frames are buffered for 1 ms per this many commands.
 * That bounds the share of time spent predicting; one batch per answer would take quadratic time.
 */
const COMMANDS_PER_MS = 25;

/** Each new step of typing keeps a copy of its text. Past this many UTF-16 units in all, a batch frees the older ones. */
const COPIED_TEXT = 20_000_000;

export class Sync extends Subscription {
  private inbox: ServerFrame[] = [];
  private timer?: ReturnType<typeof setTimeout>;
  /** Whether a step of typing waits for an answer, and with it every later command. */
  private blocked = false;
  /** The length of the texts that steps have copied since the last batch. */
  private copiedText = 0;

  /** Takes over stored commands. */
  adopt(stored: readonly Queued[]): void {
    this.outbox.adopt(stored);
    for (const item of this.outbox.all()) this.typing.add(item);
    this.markIncluded(this.replica.recent);
    if (this.online) this.subscribe();
    this.rebase();
  }

  /** Call it when this user's socket connects or disconnects. */
  setOnline(online: boolean): void {
    if (online === this.online) return;
    this.online = false;
    if (this.inbox.length) this.rebase();
    [this.online, this.openSubscribes] = [online, 0];
    for (const item of this.outbox.all()) item.sent = false;
    if (online) this.subscribe();
  }

  /** Queues a command and shows its effect. Returns the events that it is expected to make. */
  submit({ command, overwrite, at, change, answer, settle }: Submission): readonly Fact[] {
    const { stream, kind, locks, texts } = this.context;
    const step = change && this.typing.placeFor(change);
    const before = change && this.replica.text(change.path);
    // Record `seen` even when online: the socket may be dead, and the command resent later.
    const recorder = overwrite ? undefined : this.replica.seenRecorder();
    const prediction = this.replica.predict(kind(), command, at, recorder);
    this.replica.noteScope(kind(), command);
    const facts = Array.isArray(prediction) ? prediction : undefined;
    const label = facts ? labelOf(facts.at(-1)) : command.type;
    const seen = overwrite ? undefined : (recorder?.seen ?? UNSEEN);
    const version = kind()?.version ?? null;
    const seenVersion = this.replica.version === version ? undefined : this.replica.version;
    // An undo or a redo is a step only if the engine moved its entry and left the writes out.
    const isStep = step && (change.by ?? facts?.[0]?.unloaded);
    const item: OutboxItem = {
      queued: {
        stream,
        command,
        at,
        label,
        seen,
        seenAt: this.replica.cursor.seq,
        version,
        seenVersion,
        partial: this.held && true,
        ...locks.next(),
        ...(isStep && step),
      },
      answer,
      settle,
    };
    // Online, the server decides, since its state may be newer. Offline, a command that is invalid now is
    // refused now, so that it can't apply later to a state that the user never saw.
    if (isRefusal(prediction) && !this.online && this.context.connection.state !== 'connecting') {
      this.deliver(item, TurnbackError.from(prediction));
    } else {
      const fits = this.outbox.add(item);
      if (isStep) this.typing.addNew(item, before!);
      if (fits && this.live && !this.blocked) this.send(item, 'at once');
      if (isStep) {
        const [view, UndoEdits] = [texts.at(change.path), kind()?.prediction.UndoEdits];
        view.undoEdits ??= UndoEdits && new UndoEdits();
        view.made(change, this.replica.text(change.path)!, facts?.[0] ?? {});
        this.copiedText += before!.length;
      }
      if (this.copiedText > COPIED_TEXT && !this.inbox.length) this.rebase();
      else this.context.changed();
    }
    return facts ?? [];
  }

  receive(frame: ServerFrame): void {
    if (!this.online) return;
    const wait = Math.floor(this.outbox.size / COMMANDS_PER_MS);
    if (wait && this.blocked && this.live && frame.event === 'result') this.sendNextStep(frame.data);
    if (this.inbox.push(frame) > 1) return;
    if (wait) this.timer = setTimeout(() => this.rebase(), wait);
    else void Promise.resolve().then(() => this.inbox.length && this.rebase());
  }

  /** Applies the buffered frames, and predicts the pending commands again. */
  rebase(): void {
    const { replica, outbox, typing } = this;
    clearTimeout(this.timer);
    replica.retract();
    if (replica.takeKind()) {
      this.held?.showHistories();
      if (replica.lacksHistories && this.online) this.subscribe();
    }
    this.copiedText = 0;
    for (const frame of this.inbox.splice(0)) this.take(frame);
    this.cache?.compact(replica);
    this.waited.noteAnswers(this.answers, outbox);

    const passed = outbox.passed();
    this.blocked = false;
    if (this.live)
      for (const item of outbox.window()) if (!item.sent && !this.blocked) this.send(item, 'waited');
    if (!outbox.size) this.waited.ownWrites.clear();
    const kind = this.context.kind();
    for (const item of outbox.all()) {
      const predict = (command: Command, entryOnly?: boolean) =>
        replica.predict(
          entryOnly ? kind?.prediction.entryOnly(kind, command.type) : kind,
          command,
          item.queued.at,
        );
      typing.show(item, passed.has(item) ? () => {} : predict);
    }
    typing.save();

    const { confirmed, answers } = this;
    [this.confirmed, this.answers] = [[], []];
    this.context.changed(confirmed);
    for (const [item, answer] of answers) this.deliver(item, answer);
  }

  private deliver(item: OutboxItem, answer: CommandResult | TurnbackError): void {
    item.settle?.(answer);
    this.context.answered(item, answer);
  }

  /** Typing goes one step at a time, so a long queue of it must not wait for a batch at each step. */
  private sendNextStep(result: CommandResult): void {
    const next = this.outbox.window().find(({ sent }) => !sent);
    if (next && this.typing.prepareEarly(next, result)) this.send(next, 'waited', {});
  }

  private send(
    item: OutboxItem,
    when: 'at once' | 'waited',
    asks = this.typing.prepare(item, this.context.kind()?.prediction.narrowEdits),
  ): void {
    if (!asks) return void (this.blocked = true);
    item.sent = true;
    const command = when === 'waited' ? this.waited.withSeen(item) : versioned(item.queued);
    this.context.connection.send('command', { stream: this.context.stream, ...command, ...asks });
  }
}

function labelOf(fact: Fact | undefined): string | undefined {
  return fact && { do: '', undo: 'Undo: ', redo: 'Redo: ' }[fact.kind] + fact.label;
}
