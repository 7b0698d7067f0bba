/**
 * What the server has yet to hear, kept in the ledger so that it outlasts both a restart and an absent server.
 *
 * Letters go one at a time, in order, each after the bytes that it names. Every one has its id from the
 * start, so sending it twice does nothing.
 */
import { upload, type Store } from '#files';
import { blobsOf, type Card, type CardFile, type Errand, type Findings } from '#kinds/workspace/index';
import { errorCode, errorText } from '#local/failure';
import { logFault } from './common.js';
import type { Ledger, Table } from './ledger.js';
import type { Link } from './link.js';

export type Letter =
  | { id: string; card: Card }
  /** A command for the workspace or, with `home`, for its user's session list or another `space`. */
  | { id: string; type: string; args: object; home?: true; space?: string }
  | { errand: Errand; findings: Findings };

const RETRY_MS = 1_000;

/** Refusals that are about one letter, and will never change. */
const FINAL = ['invalid', 'conflict', 'too_large', 'id_reused'];

export const cardIn = (letter: Letter): Card | undefined =>
  'card' in letter ? letter.card : 'findings' in letter ? letter.findings.card : undefined;

export class Outbox {
  readonly #letters: Table<Letter>;
  #last = 0;
  #sending: Promise<void> | undefined;
  #retry: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    ledger: Ledger,
    private readonly store: Store,
    private readonly link: Link,
    private readonly warn: (text: string) => void,
  ) {
    this.#letters = ledger.table('outbox');
    for (const key of this.#letters.keys()) this.#last = Number(key);
  }

  get letters(): Letter[] {
    return [...this.#letters.values()];
  }

  /** Queues a letter. It is durable once the ledger is saved. */
  add(letter: Letter): void {
    this.#letters.set(String(++this.#last), letter);
  }

  /** Whether the letter with this id has yet to be sent. */
  holds(id: string | undefined): boolean {
    return this.letters.some((letter) => 'id' in letter && letter.id === id);
  }

  /** Starts sending, and keeps trying. */
  wake(): void {
    if (!this.#retry) this.flush().catch(() => {});
  }

  /** Resolves once the server has every letter; rejects, with the reason, if it can't take them now. */
  async flush(): Promise<void> {
    // An attempt that began earlier says nothing of how things stand now.
    await this.#sending?.catch(() => {});
    while (this.#letters.size && !this.#closed) await (this.#sending ??= this.#sendNext());
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#retry);
  }

  async #sendNext(): Promise<void> {
    const [key, letter] = this.#letters.entries().next().value!;
    clearTimeout(this.#retry);
    this.#retry = undefined;
    try {
      await this.#send(letter).catch((error: unknown) => this.#giveUp(letter, error));
      this.#letters.delete(key);
    } catch (error) {
      if (!this.#closed) this.#retry = setTimeout(() => void this.flush().catch(() => {}), RETRY_MS);
      throw error;
    } finally {
      this.#sending = undefined;
    }
  }

  async #send(letter: Letter): Promise<void> {
    const { link } = this;
    const card = cardIn(letter);
    const blobs = card && (await this.#uploadFor(card));
    if ('errand' in letter) return link.answer(letter.errand, { ...letter.findings, blobs });
    if ('card' in letter) await link.command({ id: letter.id, type: 'card.record', args: { card, blobs } });
    else {
      const { home, space, ...command } = letter;
      await this.#uploadAgain(command.args);
      await link.command(command, home && (space ?? (await link.me()).home));
    }
  }

  /** An erasure may have dropped the trees that a report names, which would hold up every later letter. */
  async #uploadAgain(args: { blobs?: string[] }): Promise<void> {
    if (!args.blobs?.length) return;
    await upload(this.store, await this.link.blobs(), { trees: args.blobs }).catch((error: unknown) => {
      if (errorCode(error) !== 'missing') throw error;
      args.blobs = [];
    });
  }

  /** Throws the error again unless the letter is hopeless. */
  #giveUp(letter: Letter, error: unknown): void {
    const code = errorCode(error) ?? '';
    // The user may have archived or stopped the session meanwhile, and theirs is the last word.
    if ('home' in letter && [...FINAL, 'not_found', 'forbidden'].includes(code)) return;
    if (!FINAL.includes(code)) throw error;
    // An answer that was sent again after a kill, when the mailbox had forgotten who asked.
    if (code === 'id_reused') return;
    logFault('The server refused a record', error);
    const card = cardIn(letter);
    if (card && card.kind !== 'warning')
      this.warn(`The server refused a card (${card.kind}): ${errorText(error)}`);
  }

  /** Uploads a card's bytes and gives the blobs to declare. A checkpoint's follow later, as they may be many. */
  async #uploadFor(card: Card): Promise<string[]> {
    const { store } = this;
    const blobs = card.kind === 'checkpoint' ? [] : blobsOf(card);
    if (!blobs.length) return blobs;
    const remote = await this.link.blobs();
    try {
      if (card.more) {
        const bytes = store.get(card.more.blob);
        const children = blobsOf({
          ...card,
          more: undefined,
          files: JSON.parse(bytes.toString()) as CardFile[],
        });
        await upload(store, remote, { blobs: children });
        await remote.put([{ hash: card.more.blob, bytes, children }]);
      } else await upload(store, remote, { blobs });
      return blobs;
    } catch (error) {
      // The card must still be told: the host can undo it from its own copy.
      if (!['too_large', 'missing'].includes(errorCode(error) ?? '')) throw error;
      this.warn(`Some changes are saved only on this machine: ${errorText(error)}`);
      return [];
    }
  }
}
