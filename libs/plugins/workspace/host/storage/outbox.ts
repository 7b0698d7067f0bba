/**
 * Messages for the server, kept in the state file so that they survive a restart and a server outage.
 *
 * Items are sent one at a time, in order, each after the blobs that it names. Each has a fixed id, so resending is
 * idempotent. Each also names the last event that the host knows of, so nothing is appended to a restored or erased
 * log until the host has resynced.
 */
import pLimit from 'p-limit';
import { upload, type BlobStore } from 'turnback/files';
import { errorCode, errorText } from 'turnback/local/failure';
import { retry } from 'turnback/protocol/retry';
import {
  blobsOf,
  isReversal,
  type Card,
  type CardFile,
  type Position,
  type Receipt,
} from '../../kind/index.js';
import { logFault } from './common.js';
import type { Erasures } from './erasure.js';
import { cardIn, type OutboxItem } from './outbox-item.js';
import type { SentLog } from './sent-log.js';
import type { ServerApi } from './server-api.js';
import type { StateFile, Table } from './state-file.js';

const RETRY_MS = 1_000;

/** Refusals of one item that a retry can't fix. */
const PERMANENT = ['invalid', 'conflict', 'too_large'];

export interface OutboxParts {
  stateFile: StateFile;
  store: BlobStore;
  api: ServerApi;
  sent: SentLog;
  erasures: Erasures;
  /** Resyncs with the log since a position, and resolves to its head. It may replace the items. */
  resync(after: Position | undefined): Promise<Position>;
  warn(text: string): void;
}

export class Outbox {
  readonly #items: Table<OutboxItem>;
  /** Its one key is `head`. */
  readonly #position: Table<Position>;
  /** Serializes sends and checks. */
  readonly #queue = pLimit(1);
  /** False at the start and after any failure, so that no bytes are uploaded to a log that was erased meanwhile. */
  #checked = false;
  #last = 0;
  /** Set while the background sender runs. Aborting it ends its backoff. */
  #sender: AbortController | undefined;
  #closed = false;

  constructor(private readonly parts: OutboxParts) {
    this.#items = parts.stateFile.table('outbox');
    this.#position = parts.stateFile.table('position');
    for (const key of this.#items.keys()) this.#last = Number(key);
  }

  get items(): OutboxItem[] {
    return [...this.#items.values()];
  }

  /** Queues an item. It is durable once the state file is saved. */
  add(item: OutboxItem): void {
    this.#items.set(String(++this.#last), item);
  }

  replace(items: readonly OutboxItem[]): void {
    for (const key of this.#items.keys()) this.#items.delete(key);
    for (const item of items) this.add(item);
  }

  /** Resyncs if the log was restored or erased. Skips the request if `head` is the position that it has already. */
  async check(head?: Position): Promise<void> {
    if (!head || head.hash !== this.#head?.hash) await this.#queue(() => this.#check());
  }

  /** Whether the item with this id is still unsent. */
  holds(id: string | undefined): boolean {
    return this.items.some((item) => 'id' in item && item.id === id);
  }

  /** Starts sending in the background, with retries. */
  wake(): void {
    if (this.#sender || this.#closed || !this.#items.size) return;
    const { signal } = (this.#sender = new AbortController());
    const again = () => {
      this.#sender = undefined;
      this.wake();
    };
    retry(() => this.flush(), { firstMs: RETRY_MS, signal }).then(again, again);
  }

  /** Resolves once the server has every item. Rejects at the first failure. */
  async flush(): Promise<void> {
    while (this.#items.size && !this.#closed) await this.#queue(() => this.#sendNext());
    this.#sender?.abort();
  }

  close(): void {
    this.#closed = true;
    this.#sender?.abort();
  }

  get #head(): Position | undefined {
    return this.#position.get('head');
  }

  #moveTo(head: Position): void {
    if (head.hash !== this.#head?.hash) this.#position.set('head', head);
  }

  async #check(): Promise<void> {
    this.#checked = false;
    this.#moveTo(await this.parts.resync(this.#head));
    this.#checked = true;
  }

  async #sendNext(): Promise<void> {
    if (!this.#checked) await this.#check();
    const [key, queued] = this.#items.entries().next().value ?? [];
    if (!queued) return;
    const item = this.parts.erasures.redact(queued);
    // It stays false if the send throws.
    this.#checked = false;
    this.#checked = !item || (await this.#deliver(item));
    if (this.#checked) this.#items.delete(key!);
  }

  /** Resolves to false if the log must be checked before the item is sent again. */
  async #deliver(item: OutboxItem): Promise<boolean> {
    try {
      const { head } = await this.#send(item, this.#head!);
      if (!head) return false;
      this.#moveTo(head);
    } catch (error) {
      // `id_reused` means that it arrived before a crash, under another actor or before it was redacted.
      if (errorCode(error) !== 'id_reused') {
        this.#dropOrRethrow(item, error);
        return true;
      }
    }
    if (!item.again) await this.parts.sent.add([item]);
    return true;
  }

  async #send(item: OutboxItem, after: Position): Promise<Receipt> {
    const { api } = this.parts;
    const card = cardIn(item);
    // An undo, a redo or a restore writes what earlier cards hold, so the server seldom lacks any of it.
    if ('errand' in item && card && isReversal(card) && !card.more) {
      const receipt = await api
        .answer(item.errand, { ...item.findings, blobs: blobsOf(card) }, after)
        .catch((error: unknown) => {
          if (errorCode(error) !== 'not_found') throw error;
        });
      if (receipt) return receipt;
    }
    const blobs = card && (await this.#uploadFor(card));
    if ('errand' in item) return api.answer(item.errand, { ...item.findings, blobs }, after);
    if ('card' in item) return api.report({ id: item.id, type: 'card.record', args: { card, blobs } }, after);
    const { id, type, args, home, space } = item;
    await this.#uploadAgain(args);
    if (!home) return api.report({ id, type, args }, after);
    // A server without the sessions plug-in has no session list.
    const me = await api.me();
    if (me.home) await api.command({ id, type, args }, space ?? me.home);
    return { head: after };
  }

  /** An erasure may have deleted the trees that a report names, which would block every later item. */
  async #uploadAgain(args: { blobs?: string[] }): Promise<void> {
    if (!args.blobs?.length) return;
    const { store, api } = this.parts;
    await upload(store, await api.blobs(), { trees: args.blobs }).catch((error: unknown) => {
      if (errorCode(error) !== 'missing') throw error;
      args.blobs = [];
    });
  }

  /** Drops an item that the server will never accept, and rethrows any other error. */
  #dropOrRethrow(item: OutboxItem, error: unknown): void {
    const code = errorCode(error) ?? '';
    // The user may have archived or stopped the session meanwhile, and their change wins.
    if ('home' in item && [...PERMANENT, 'not_found', 'forbidden'].includes(code)) return;
    if (!PERMANENT.includes(code)) throw error;
    logFault('The server refused a record', error);
    const card = cardIn(item);
    if (card && card.kind !== 'warning')
      this.parts.warn(`The server refused to record a step, so it is missing here: ${errorText(error)}`);
  }

  /** Uploads a card's bytes and gives the blobs to declare. A checkpoint's follow later, as they may be many. */
  async #uploadFor(card: Card): Promise<string[]> {
    const { store, api } = this.parts;
    const blobs = card.kind === 'checkpoint' ? [] : blobsOf(card);
    if (!blobs.length) return blobs;
    const remote = await api.blobs();
    try {
      if (card.more) {
        const bytes = store.get(card.more.blob);
        const files = JSON.parse(bytes.toString()) as CardFile[];
        const children = blobsOf({ ...card, more: undefined, files });
        await upload(store, remote, { blobs: children });
        await remote.put([{ hash: card.more.blob, bytes, children }]);
      } else await upload(store, remote, { blobs });
      return blobs;
    } catch (error) {
      // Send the card without its blobs: the host can still undo it from its own copy.
      if (!['too_large', 'missing'].includes(errorCode(error) ?? '')) throw error;
      this.parts.warn(`Some changes are saved only on this machine: ${errorText(error)}`);
      return [];
    }
  }
}
