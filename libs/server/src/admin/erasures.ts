import { randomUUID } from 'node:crypto';
import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import pLimit from 'p-limit';
import {
  blobChooser,
  finishErasure,
  hashesIn,
  purge,
  purgeLimits,
  scrub,
  unfinishedErasures,
  type Scrubbed,
} from '#audit';
import { isRefusal, type Action } from '#engine';
import { errorText } from '#local/failure';
import { Log } from '#log';
import { PAGE, TurnbackError, kindNameOf } from '#protocol';
import { SYSTEM_STREAM } from '../auth/system-kind.js';
import { Scheduler, logFault } from '../scheduler.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Sender } from '../dispatch/queued-command.js';
import { OPTIONS, type Options } from '../options.js';
import { Projections } from '../projections/projections.js';
import { Actions } from './actions.js';
import type { EraseRequest } from './requests.js';
import type { Erased } from './responses.js';
import { unreached } from './unreached.js';
import { pluginOf } from '../plugins/plugin.js';

const RESUME_MS = 60_000;

/** Erases a stream's past, and finishes the erasures that a crash interrupted. */
@Injectable()
export class Erasures implements OnApplicationBootstrap {
  /** Keeps the periodic search for unfinished erasures from repeating a request's work. */
  private readonly limitConcurrency = pLimit(1);

  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    private readonly actions: Actions,
    private readonly projections: Projections,
    private readonly scheduler: Scheduler,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const { logger, database } = this.options;
    const { embedded } = database;
    this.scheduler.every('Finishing an erasure', RESUME_MS, () => this.resume(), { atStart: !embedded });
    if (embedded) await this.log.names.stopDeriving();
    // The embedded database could serve nobody meanwhile, so start-up waits for it.
    if (embedded)
      await this.resume().catch((error) => logFault(logger, 'Finishing an erasure failed', error));
  }

  /** What is scrubbed is itself never logged. */
  async erase(who: Sender, stream: string, { dryRun = false, ...scrubbing }: EraseRequest): Promise<Erased> {
    if (stream === SYSTEM_STREAM)
      throw new TurnbackError('conflict', 'The record of admin actions can’t be erased');
    const { kind, collections, ...asOf } = await this.dispatcher.read(
      who,
      stream,
      ({ loaded: { model }, kind }) => ({
        kind,
        collections: [...Object.keys(model.state), ...(kind?.collections ?? [])],
        seq: model.seq,
        named: hashesIn(model.state),
      }),
    );
    const plugin = pluginOf(this.options.plugins, kindNameOf(stream));
    const chooseBlobs = await blobChooser(this.log, stream, asOf, plugin?.namesBlobsByHash ?? false);

    let outcome!: Scrubbed & { roots: string[] };
    const action: Action = {
      undoable: false,
      run(view) {
        const state = Object.fromEntries(collections.map((name) => [name, view[name]!]));
        const cleaned = scrub(kind!, state, scrubbing);
        if (isRefusal(cleaned)) return cleaned;
        const { baseline } = cleaned;
        const { blobs, data } = chooseBlobs(state, baseline);
        outcome = { ...cleaned, roots: blobs };
        return { label: 'Erased the history', changes: [], always: true, baseline, blobs, data };
      },
    };
    const command = { id: randomUUID(), type: 'stream.erase', args: {}, dryRun, action };
    const answer = await this.actions.run(who, stream, command);
    const seq = answer.preview?.at(-1)?.seq ?? answer.seq;
    const blobs = await this.log.blobs.tally(stream, outcome.roots, PAGE.most);
    const inDatabase = dryRun
      ? await purgeLimits(this.log.db, this.options.database, stream)
      : await this.finish(who, stream, seq);
    const { scrubbed, changes } = outcome;
    const left = [...unreached(plugin, outcome, blobs.kept), ...inDatabase];
    return { stream, seq, erased: seq - 1, scrubbed, changes, blobs, unreached: left, dryRun };
  }

  /** Resolves to what is left in the database. */
  private async finish(who: Sender, stream: string, seq: number): Promise<string[]> {
    await this.actions.record(who, 'admin.erase', `Erased ${stream} up to event ${seq - 1}`, { stream, seq });
    return this.limitConcurrency(async () => {
      const failed = await this.projections.erase(stream);
      await finishErasure(this.log, stream, seq);
      const elsewhere = failed.length ? [] : await this.projections.notErased(stream, seq);
      const { database } = this.options;
      const left = await purge(this.log.db, database).catch((error: unknown) => {
        const detail = `${stream} is erased, but its old rows are still in the database’s files: ${errorText(error)}`;
        throw new TurnbackError('unavailable', `${detail}. The server tries again every minute`);
      });
      if (failed.length) {
        const detail = `${stream} is erased, but not from the projection ${failed.join(', ')}`;
        throw new TurnbackError('unavailable', `${detail}. The server keeps trying`);
      }
      return [
        ...elsewhere.map((name) => `The projection ${name}, until a node that runs it has caught up.`),
        // Without `left`, another node has done the purge.
        ...(left ?? (await purgeLimits(this.log.db, database, stream))),
      ];
    });
  }

  private resume(): Promise<void> {
    const { database, logger } = this.options;
    return this.limitConcurrency(async () => {
      for (const { stream, seq } of await unfinishedErasures(this.log)) {
        await this.projections.erase(stream);
        await finishErasure(this.log, stream, seq);
      }
      const left = await purge(this.log.db, database);
      if (left) logger.warn({ left }, 'Finished an earlier erasure');
    });
  }
}
