import { Inject, Injectable } from '@nestjs/common';
import { isRefusal, type Action, type Kind } from '#engine';
import { TurnbackError, isTransient } from '#protocol';
import { SYSTEM_STREAM } from '../auth/system-kind.js';
import { logFault } from '../scheduler.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Answer, QueuedCommand, Sender } from '../dispatch/queued-command.js';
import { OPTIONS, type Options } from '../options.js';

/** A command that only an admin's route can run, and that no kind defines. */
export interface AdminCommand {
  readonly id: string;
  readonly type: string;
  /** What the log keeps as its args. */
  readonly args: object;
  readonly dryRun?: boolean;
  readonly action: Action;
  readonly prepare?: QueuedCommand['prepare'];
}

/** Records admins' actions in the log, and runs their commands. */
@Injectable()
export class Actions {
  constructor(
    private readonly dispatcher: Dispatcher,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  /** Records an action in the system stream. */
  async record(who: Sender, type: string, label: string, details: object = {}, id?: string): Promise<void> {
    await this.dispatcher.execute(who, SYSTEM_STREAM, {
      id,
      type: 'admin.record',
      args: { type, label, details },
    });
  }

  /**
   * Records that an action is about to start, so that it leaves a trace even after a crash. `what` completes
   * “Started to …”. Only a later `record` says that it was done.
   */
  start(who: Sender, type: string, what: string, details: object = {}, id?: string): Promise<void> {
    return this.record(who, 'admin.start', `Started to ${what}`, { action: type, ...details }, id);
  }

  /** Records that an action failed. It never rejects, because the caller has its own error to report. */
  async fail(who: Sender, type: string, what: string, details: object, error?: unknown): Promise<void> {
    const code = error instanceof TurnbackError ? error.code : undefined;
    const outcome = code && !isTransient(code) ? 'refused' : 'interrupted';
    await this.record(who, type, `Could not ${what}`, { ...details, outcome, code }).catch((fault) =>
      logFault(this.options.logger, 'An admin action’s outcome was not recorded', fault),
    );
  }

  /** A stream's kind. Rejects if there is no such stream, or this server lacks its kind. */
  async kindOf(sender: Sender, stream: string): Promise<Kind> {
    const kind = await this.dispatcher.read(sender, stream, (view) => view.kind);
    if (kind) return kind;
    throw new TurnbackError(
      'conflict',
      `This server has not loaded the kind of ${stream}, whose rules it must keep. Load that kind or its plug-in first`,
    );
  }

  /** Runs a command on a stream, through the one write path. Rejects with a `TurnbackError`. */
  async run(sender: Sender, stream: string, { action, prepare, ...command }: AdminCommand): Promise<Answer> {
    const { type, args } = command;
    const kind = await this.kindOf(sender, stream);
    const request = JSON.stringify({ type, args });
    const checked = {
      stream,
      kind: { ...kind, actions: new Map(kind.actions).set(type, action) },
      command,
      request,
    };
    const answer = await new Promise<Parameters<QueuedCommand['reply']>[0]>((reply) =>
      this.dispatcher.submit({ checked, sender, reply, prepare }),
    );
    if (isRefusal(answer)) throw TurnbackError.from(answer);
    return answer;
  }
}
