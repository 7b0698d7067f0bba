import { randomUUID } from 'node:crypto';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { finishErasure, scrub, unfinishedErasures } from '#audit';
import { isRefusal, type Action, type RawState } from '#engine';
import { Log } from '#log';
import { TurnbackError } from '#protocol';
import { SYSTEM_STREAM } from '../auth/system-kind.js';
import { logFault, repeat } from '../background.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Sender } from '../dispatch/job.js';
import { OPTIONS, type Options } from '../options.js';
import { Actions } from './actions.js';
import type { EraseRequest } from './requests.js';
import type { Erased } from './shapes.js';

const RESUME_MS = 60_000;

const hashesIn = (state: RawState) => [...new Set(JSON.stringify(state).match(/\b[0-9a-f]{64}\b/g))];

/** Erases a stream's past, and finishes the erasures that a crash interrupted. */
@Injectable()
export class Erasures implements OnApplicationBootstrap, OnModuleDestroy {
  private first?: Promise<void>;
  private stop?: () => Promise<void>;

  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    private readonly actions: Actions,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  onApplicationBootstrap(): void {
    const { logger } = this.options;
    this.first = this.resume().catch((error) => logFault(logger, 'Finishing an erasure failed', error));
    this.stop = repeat(logger, 'Finishing an erasure', RESUME_MS, () => this.resume());
  }

  async onModuleDestroy(): Promise<void> {
    await Promise.all([this.first, this.stop?.()]);
  }

  /** What is scrubbed is itself never logged. */
  async erase(who: Sender, stream: string, { dryRun = false, ...scrubbing }: EraseRequest): Promise<Erased> {
    if (stream === SYSTEM_STREAM)
      throw new TurnbackError('conflict', 'The record of admin actions can’t be erased');
    // The baseline keeps the blobs that it names. Other hashes in it are only text.
    const named = await this.dispatcher.read(who, stream, ({ tip }) => hashesIn(tip.model.state));
    const textOnly = new Set(await this.log.blobs.lacking(stream, named));
    const collections = await this.dispatcher.read(who, stream, ({ tip, kind }) => [
      ...Object.keys(tip.model.state),
      ...(kind?.collections ?? []),
    ]);

    let scrubbed: string[] = [];
    const action: Action = {
      undoable: false,
      run(state) {
        const cleaned = scrub(Object.fromEntries(collections.map((name) => [name, state[name]!])), scrubbing);
        if (isRefusal(cleaned)) return cleaned;
        const { baseline } = cleaned;
        ({ scrubbed } = cleaned);
        const blobs = hashesIn(baseline).filter((hash) => !textOnly.has(hash));
        return { label: 'Erased the history', changes: [], always: true, baseline, blobs };
      },
    };
    const answer = await this.actions.run(who, stream, {
      id: randomUUID(),
      type: 'stream.erase',
      args: {},
      dryRun,
      action,
    });
    const seq = answer.preview?.at(-1)?.seq ?? answer.seq;
    if (!dryRun) {
      await this.actions.record(who, 'admin.erase', `Erased ${stream} up to event ${seq - 1}`, {
        stream,
        seq,
      });
      await finishErasure(this.log, stream, seq);
    }
    return { stream, seq, erased: seq - 1, scrubbed, dryRun };
  }

  private async resume(): Promise<void> {
    for (const { stream, seq } of await unfinishedErasures(this.log))
      await finishErasure(this.log, stream, seq);
  }
}
