import { hash as digest } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import { Log } from '#log';
import { quotaFull } from '#log/blobs/store';
import type { NewBlob } from '#log/blobs/upload';
import { TurnbackError } from '#protocol';
import { Scheduler } from '../scheduler.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Sender } from '../dispatch/queued-command.js';
import { OPTIONS, type Options } from '../options.js';

const QUOTA = 50 * 1024 ** 3;
/** Long enough for a device that went offline between an upload and its command. */
const GRACE_MS = 7 * 24 * 3600_000;
const SWEEP_EVERY_MS = 10 * 60_000;

/** Stores streams' blobs. Only `admit` checks membership, so a route must call it first. */
@Injectable()
export class Blobs {
  private readonly quota: number;
  private readonly graceMs: number;

  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    scheduler: Scheduler,
    @Inject(OPTIONS) options: Options,
  ) {
    this.quota = options.blobQuota ?? QUOTA;
    this.graceMs = options.blobGraceMs ?? GRACE_MS;
    const sweep = (signal: AbortSignal) => log.blobs.sweep(this.graceMs, signal);
    scheduler.every('Sweeping blobs', Math.min(SWEEP_EVERY_MS, this.graceMs), sweep);
  }

  /** Rejects unless the sender may read the stream's blobs, or add to them. */
  admit(sender: Sender, stream: string, to: 'read' | 'write'): Promise<void> {
    return this.dispatcher.read(sender, stream, ({ loaded }) => {
      if (to === 'write' && !sender.privileged && loaded.model.role(sender.actor) === 'viewer') {
        throw new TurnbackError('forbidden', `A viewer can't add blobs to ${stream}`);
      }
    });
  }

  /** Stores bytes in a stream that exists, and resolves to their hash. They stay if an event declares it. */
  async write(stream: string, bytes: Uint8Array): Promise<string> {
    const hash = digest('sha256', bytes);
    await this.put(stream, [{ hash, bytes }]);
    return hash;
  }

  /** Stores blobs after checking their hashes: all of them, or none and a `TurnbackError`. */
  put(stream: string, blobs: readonly NewBlob[]): Promise<void> {
    return this.log.blobs.put(stream, blobs, this.quota);
  }

  /** Rejects at once if a blob of this size would not fit, to avoid uploading it. */
  async expect(stream: string, hash: string, size: number): Promise<void> {
    const { blobs } = this.log;
    if ((await blobs.usage(stream)) + size > this.quota && (await blobs.lacking(stream, [hash])).length) {
      throw quotaFull(this.quota);
    }
  }

  /** A whole blob, if the stream holds it. */
  async read(stream: string, hash: string): Promise<Buffer | undefined> {
    const { value: blob } = await this.log.blobs.read(stream, [hash]).next();
    if (!blob) return undefined;
    const chunks: Buffer[] = [];
    for await (const chunk of blob.content()) chunks.push(chunk);
    return Buffer.concat(chunks);
  }

  /**
   * Releases every blob of a stream but `roots`, what events after `seq` declare, and their children; `seq`
   * is where the stream stood when the roots were chosen. Uploads that still await their command are kept,
   * unless `erase`. Content that no other stream holds is deleted. Resolves to the bytes freed.
   */
  retain(stream: string, roots: readonly string[], seq: number, { erase = false } = {}): Promise<number> {
    return this.log.blobs.retain(stream, roots, seq, erase ? 0 : this.graceMs);
  }
}
