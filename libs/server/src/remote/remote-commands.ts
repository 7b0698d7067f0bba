import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { isRefusal, refuse, stateViewOf, type Action, type Refusal, type State } from '#engine';
import { kindNameOf, TurnbackError, type Cursor } from '#protocol';
import type { Receipt, RemoteCommand } from '#protocol/remote';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Answer, Checked, QueuedCommand, Sender } from '../dispatch/queued-command.js';
import { problemFor } from '../http/problems.js';
import { OPTIONS, type Options } from '../options.js';
import { Mailbox } from './mailbox.js';
import type { Remote } from './remote.js';
import { WorkerPositions } from './worker-positions.js';

/** Takes the commands of plug-ins' remote actions to their workers, and records what those did. */
@Injectable()
export class RemoteCommands implements OnModuleInit {
  private readonly byKind: Map<string, Remote>;

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly mailbox: Mailbox,
    private readonly positions: WorkerPositions,
    @Inject(OPTIONS) private readonly options: Options,
  ) {
    const remotes = options.plugins.flatMap(({ remote }) => remote ?? []) as Remote[];
    this.byKind = new Map(remotes.map((remote) => [remote.kind.name, remote]));
  }

  onModuleInit(): void {
    if (!this.byKind.size) return;
    for (const [kind, remote] of this.byKind) {
      this.dispatcher.relays.set(kind, {
        takes: (type) => remote.actions.includes(type),
        carry: (queued) =>
          this.ask(remote, queued).catch((error: unknown) => {
            const { code, detail } = problemFor(error, this.options.logger);
            return refuse(code, detail);
          }),
      });
    }
    // A worker must hear of an erasure at once.
    this.dispatcher.commits.subscribe(({ stream, steps }) => {
      if (steps.some(({ made }) => made[0]?.event.baseline)) this.mailbox.wake(stream);
    });
  }

  /** Throws unless the stream's kind has remote actions. */
  remoteOf(stream: string): Remote {
    const remote = this.byKind.get(kindNameOf(stream));
    if (!remote) throw new TurnbackError('invalid', `No remote worker serves streams like ${stream}`);
    return remote;
  }

  /** Throws unless the sender is the stream's worker. */
  async assertWorker(sender: Sender, stream: string): Promise<void> {
    const refusal = await this.dispatcher.read(sender, stream, ({ unfiltered, filter }) =>
      this.remoteOf(stream).checkWorker(stateViewOf(filter ?? unfiltered.model) as State, sender),
    );
    if (refusal) throw TurnbackError.from(refusal);
  }

  /** Runs a command that the worker sends unasked. */
  report(worker: Sender, stream: string, command: object, after: Cursor): Promise<Receipt> {
    const checked = this.check(worker, stream, command, this.remoteOf(stream).reports);
    return this.positions.appendAfter(worker, stream, after, (atSeq) => this.submit(checked, worker, atSeq));
  }

  /**
   * Takes the worker's answer. The work is done by now, so the event is appended whether or not anyone
   * still waits for it, and is the worker's own if the mailbox has forgotten who asked.
   */
  async answer(
    worker: Sender,
    stream: string,
    given: RemoteCommand,
    result: object,
    after?: Cursor,
  ): Promise<Receipt> {
    const claimed = await this.mailbox.claimed(stream, given.ticket);
    const { command, sender } = claimed ?? { command: given, sender: worker };
    const { ticket, id, type, args, dryRun } = command;
    if (dryRun || isRefusal(result)) return this.mailbox.answer(stream, ticket, result).then(() => ({}));

    const remote = this.remoteOf(stream);
    const checked = this.check(sender, stream, { id, type, args }, remote.actions);
    const receipt = await this.positions.appendAfter(worker, stream, after, (atSeq) =>
      this.record(remote, checked, { ...sender, privileged: true }, result, atSeq),
    );
    if (receipt.head && claimed) await this.mailbox.answer(stream, ticket, RECORDED);
    return receipt;
  }

  private async ask(remote: Remote, { checked, sender }: QueuedCommand): Promise<Answer | Refusal> {
    const { stream, command, request } = checked;
    // This shows a resend, a broken `expect`, a missing right, and the action's own refusals.
    const trial = await this.submit(checked, sender);
    if (isRefusal(trial) || trial.events.length) return trial;

    const { type, args } = JSON.parse(request) as Pick<RemoteCommand, 'type' | 'args'>;
    const asked = { id: command.id, type, args, actor: sender.actor, dryRun: command.dryRun ?? false };
    const result = (await this.mailbox.post(stream, sender, asked)) ?? remote.offline;
    if (isRefusal(result)) return result;
    const answered = { ...checked, command: { ...command, expect: undefined, seen: undefined } };
    if (command.dryRun) return this.record(remote, answered, sender, result);
    // The events, if any, are in the log by now, and a resend returns them.
    return this.submit(
      runningAs(answered, () => []),
      sender,
    );
  }

  private record(
    remote: Remote,
    checked: Checked,
    sender: Sender,
    result: unknown,
    atSeq?: number,
  ): Promise<Answer | Refusal> {
    const recording = runningAs(checked, (state, _args, context) => remote.record(state, result, context));
    return this.submit(recording, sender, atSeq);
  }

  private submit(checked: Checked, sender: Sender, atSeq?: number): Promise<Answer | Refusal> {
    return new Promise((reply) => this.dispatcher.submit({ checked, sender, reply, fromRelay: true, atSeq }));
  }

  private check(sender: Sender, stream: string, command: object, types: readonly string[] = []): Checked {
    const checked = this.dispatcher.check(sender, stream, command);
    if (isRefusal(checked)) throw TurnbackError.from(checked);
    const { type } = checked.command;
    if (!types.includes(type)) throw new TurnbackError('invalid', `A worker can't send ${type} this way`);
    return checked;
  }
}

/** What the mailbox holds in place of a result that is already in the log. */
const RECORDED = {};

/** The same command, with `run` in place of its action's own. */
function runningAs(checked: Checked, run: Action['run']): Checked {
  const { kind, command } = checked;
  const actions = new Map(kind.actions).set(command.type, { ...kind.actions.get(command.type), run });
  return { ...checked, kind: { ...kind, actions } };
}
