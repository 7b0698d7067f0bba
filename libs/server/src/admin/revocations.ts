import { Inject, Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { RevocationNotes, restoreRepairs, revocationsFile } from '#audit';
import { Log } from '#log';
import { TurnbackError } from '#protocol';
import { SYSTEM_STREAM } from '../auth/system-kind.js';
import { Tokens } from '../auth/tokens.js';
import { Scheduler, logFault } from '../scheduler.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import { SYSTEM } from '../dispatch/queued-command.js';
import { OPTIONS, type Options } from '../options.js';

const POLL_MS = 1000;
const COMMANDS_AT_ONCE = 1000;
const NOTING = 'Noting revocations in the home folder';

/** Copies revocations to the home folder, and applies them again if a restore has lost them. */
@Injectable()
export class Revocations {
  private notes?: RevocationNotes;
  /** The system stream's latest erasure when the notes were last looked through. */
  private forgottenAt = '0';

  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    private readonly tokens: Tokens,
    private readonly scheduler: Scheduler,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  /** Resolves once every revocation that the home folder records is in force. */
  async start(): Promise<void> {
    const { home, database, logger } = this.options;
    if (!home) return;
    const notes = (this.notes = new RevocationNotes(this.log.db, await revocationsFile(this.log.db, home)));
    // `commits` fires before the command's answer is sent, so no acknowledged revocation is missed.
    this.dispatcher.commits.subscribe(({ steps }) => {
      try {
        for (const { made } of steps) for (const { event } of made) notes.note(event);
      } catch (error) {
        logFault(logger, `${NOTING} failed`, error);
      }
    });
    await this.reapply();
    if (database.embedded) return;
    this.scheduler.every(NOTING, POLL_MS, () => notes.catchUp().then(() => this.forgetErased()));
    // PostgreSQL can be restored while its nodes are running.
    this.tokens.reloaded.subscribe(() => {
      this.reapply().catch((error) => logFault(logger, 'Revoking again failed', error));
    });
  }

  /** Takes erased people's names out of the home folder. */
  async forgetErased(): Promise<void> {
    const [erased] = await this.log.db
      .selectFrom('turnback.streams')
      .select('erased')
      .where('stream', '=', SYSTEM_STREAM)
      .execute();
    if (!erased || erased.erased === this.forgottenAt) return;
    await this.notes?.forgetErased();
    this.forgottenAt = erased.erased;
  }

  async reapply(): Promise<void> {
    if (!this.notes) return;
    const { logger } = this.options;
    const { commands, erased } = await restoreRepairs(this.log, await this.notes.lost());
    for (const args of erased)
      await this.dispatcher.execute(SYSTEM, SYSTEM_STREAM, { type: 'admin.withhold', args });
    const repeat = async ({ stream, ...command }: (typeof commands)[number]) => {
      await this.dispatcher.execute(SYSTEM, stream, command).catch((error: unknown) => {
        const code = error instanceof TurnbackError && error.code;
        // An earlier command already removed it, or another node did.
        if (code === 'not_found') return;
        if (code !== 'conflict') throw error;
        logger.error(
          { stream, cause: (error as Error).message },
          'A member’s role is as the restore left it',
        );
      });
    };
    // A stream takes its commands in the order given, and commits those that wait together.
    const byStream = new Map(commands.map(({ stream }) => [stream, [] as typeof commands]));
    for (const command of commands) byStream.get(command.stream)!.push(command);
    for (const ofStream of byStream.values()) await pLimit(COMMANDS_AT_ONCE).map(ofStream, repeat);
    if (commands.length) logger.info({ count: commands.length }, 'Revoked again what a restore brought back');
    if (erased.length) {
      const streams = erased.map(({ stream }) => stream);
      logger.warn(
        { streams },
        'A restore brought back what was erased; these are closed until they are erased again',
      );
    }
  }
}
