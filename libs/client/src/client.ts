import { Subject, type Observable } from 'rxjs';
import { watchDevice } from '#client/platform';
import { equal, type Command, type Event, type Kind } from '#engine';
import {
  isStreamName,
  kindNameOf,
  STREAM_RULE,
  TurnbackError,
  type CommandResult,
  type Identity,
  type ServerFrame,
} from '#protocol';
import { CACHE, dropErased } from './cache.js';
import { Channel, observe, until } from './channel.js';
import { Connection, type ConnectionState } from './connection.js';
import { indexedDbStorage } from './indexed-db.js';
import { OutboxLocks } from './outbox-locks.js';
import { Notifications } from './notifications.js';
import type { ServerOptions } from './options.js';
import type { Queued } from './outbox.js';
import { Rest } from './rest.js';
import { Serial } from './serial.js';
import { keyOf, JsonStore, type Storage } from './storage.js';
import { Stream, type AnyKind } from './stream.js';

export interface ClientOptions extends ServerOptions {
  /** Default: IndexedDB where there is one. With `false`, or without it, nothing outlives the client. */
  readonly storage?: Storage | false;
}

export interface OpenOptions {
  /** With `queries`, the stream holds `members` and the records of its open queries. Default: all its records. */
  readonly sync?: 'queries';
}

export interface Status {
  readonly connection: ConnectionState;
  /** Who is signed in. Until the server answers, it is who was last time. */
  readonly identity?: Identity;
  /** How many commands await an answer, on all streams. */
  readonly pending: number;
  /** Why the server ended or refused the connection, if it said. */
  readonly error?: TurnbackError;
  /** Set while storage fails. The client goes on, but a reload may lose what is pending. */
  readonly storageError?: string;
}

/** A command that did not take effect, and has been rolled back. */
export interface Refused {
  readonly stream: string;
  readonly command: Command;
  /** What it was meant to do, in words; or else its type. */
  readonly label: string;
  readonly error: TurnbackError;
  /** True if it was issued before a reload or in a closed tab, so that no caller was told. */
  readonly restored: boolean;
}

const IDENTITY = keyOf('identity');

/** Connects to a server. Call `close` when done with it. */
export function createClient(options: ClientOptions): Client {
  return new Client(options);
}

/** One socket, one signed-in user, and any number of streams. */
export class Client {
  readonly rest: Rest;
  /** The socket, to watch its state and its frames. */
  readonly connection: Connection;
  readonly status$: Observable<Status>;
  /** Every refused command. Restored ones that had no subscriber are kept for the first subscriber. */
  readonly refusals$: Observable<Refused>;
  /** The event of every undo, redo and revert that this client sent, on any stream. Restored ones are kept likewise. */
  readonly moves$: Observable<Event>;

  private readonly store: JsonStore;
  private readonly streams = new Map<string, { channel: Channel; handle: Stream }>();
  private readonly changes = new Subject<void>();
  private readonly refusals = new Notifications<Refused>();
  private readonly moves = new Notifications<Event>();
  /** Stored commands that wait for their stream's cache to load. */
  private readonly adopted = new Map<string, Queued[]>();
  private readonly unwatch: () => void;
  private identity?: Identity;
  private account?: { readonly locks: OutboxLocks; readonly adopting: Serial };
  private shownStatus?: Status;

  constructor(private readonly options: ClientOptions) {
    const { url, storage = indexedDbStorage(`turnback ${url}`) } = options;
    this.rest = new Rest(options);
    this.store = new JsonStore(storage || undefined, () => this.changes.next());
    this.connection = new Connection(options);
    this.connection.listen({ state: () => this.onState(), frame: (frame) => this.onFrame(frame) });
    this.unwatch = watchDevice({
      resume: () => this.connection.state === 'unauthorized' || this.wake(),
      offline: () => this.connection.drop(),
    });
    this.status$ = observe(this.changes, () => this.status);
    this.refusals$ = this.refusals.all$;
    this.moves$ = this.moves.all$;
    void this.store.read<Identity>(IDENTITY).then((found) => {
      const isOpen = ['connecting', 'offline'].includes(this.connection.state);
      if (isOpen && !this.connection.identity) this.switchUser(found.get(IDENTITY));
    });
  }

  get status(): Status {
    const { state: connection, error } = this.connection;
    let pending = 0;
    for (const { channel } of this.streams.values()) pending += channel.pending;
    const next = { connection, identity: this.identity, pending, error, storageError: this.store.error };
    return equal(next, this.shownStatus) ? this.shownStatus! : (this.shownStatus = next);
  }

  /** Resolves once it is known who is signed in, from storage or the server. Rejects if nobody is. */
  me(): Promise<Identity> {
    return until(this.changes, () => {
      const { state, error = new TurnbackError('unavailable', 'The client is closed') } = this.connection;
      if (!this.identity && (state === 'unauthorized' || state === 'closed')) throw error;
      return this.identity;
    });
  }

  /**
   * The handle of a stream; the same one each time until it is closed. With its kind, commands are
   * typed and take effect at once. Without, the state moves only when the server says so. A stream that is open keeps its `sync`.
   */
  open<K extends Kind = AnyKind>(stream: string, kind?: K, { sync }: OpenOptions = {}): Stream<K> {
    if (!isStreamName(stream)) throw new TurnbackError('invalid', `A stream is named ${STREAM_RULE}`);
    if (kind && kind.name !== kindNameOf(stream)) {
      throw new TurnbackError('invalid', `${stream} is not of the kind ${kind.name}`);
    }
    if (sync && sync !== 'queries') throw new TurnbackError('invalid', 'sync must be “queries”, or absent');
    const { channel, handle } = this.streams.get(stream) ?? this.add(stream, !!sync);
    const { wanted, kind: known } = channel;
    [channel.wanted, channel.kind] = [true, known ?? kind];
    if (channel.kind !== known) channel.sync?.rebase();
    if (!wanted && channel.partial !== !!sync) {
      channel.partial = !!sync;
      void this.start(channel);
    } else if (channel.partial && (!wanted || channel.kind !== known)) {
      // The queries that are opened in this tick go with the new subscription.
      void Promise.resolve().then(() => channel.sync?.adopt([]));
    }
    return handle as unknown as Stream<K>;
  }

  /** Connects now with a fresh token, or checks the socket. The client does this itself on coming to the foreground. */
  wake(): void {
    this.connection.wake();
    this.adopt();
    for (const { channel } of this.streams.values()) channel.sync?.retry();
  }

  /** Disconnects until `wake`, and erases all cached state. Unsent commands wait for their user's return. */
  async signOut(): Promise<void> {
    const { store } = this;
    this.connection.suspend();
    this.switchUser(undefined);
    for (const key of (await store.read(CACHE)).keys()) store.set(key);
    await store.saved();
  }

  /** Resolves once the commands given so far are in storage, or `status.storageError` says why not. */
  async saved(): Promise<void> {
    const channels = [...this.streams.values()].map(({ channel }) => channel);
    await Promise.all(channels.map((channel) => channel.until(() => channel.sync ?? !channel.pending)));
    await this.store.saved();
  }

  /** Disconnects. Pending commands stay in storage for the next client, and their promises reject. */
  async close(): Promise<void> {
    const { account } = this;
    this.account = undefined;
    this.unwatch();
    this.connection.close();
    for (const { channel } of this.streams.values()) channel.end();
    this.streams.clear();
    this.changes.complete();
    this.refusals.end();
    this.moves.end();
    await this.store.saved();
    account?.locks.release();
  }

  private add(stream: string, partial: boolean) {
    const channel = new Channel(stream, this.connection);
    channel.partial = partial;
    const handle = new Stream(channel, this.rest, (command, answer) =>
      this.report({ stream, command, label: command.type, restored: false }, answer),
    );
    const opened = { channel, handle };
    if (this.connection.state === 'closed') {
      channel.end();
      return opened;
    }
    this.streams.set(stream, opened);
    channel.changes.subscribe(() => {
      if (!channel.wanted && !channel.pending && !channel.ended && !this.adopted.has(stream)) {
        this.streams.delete(stream);
        this.connection.send('unsubscribe', { stream });
        channel.end();
      }
      this.changes.next();
    });
    void this.start(channel);
    return opened;
  }

  private async start(channel: Channel): Promise<void> {
    const { account, connection, store } = this;
    await account?.adopting.last;
    if (!account || account !== this.account || channel.ended) return;
    const { stream } = channel;
    await channel.start(
      {
        stream,
        device: this.options.device ?? null,
        connection,
        store,
        locks: account.locks,
        answered: ({ queued: { command, label = command.type }, settle }, answer) =>
          this.report({ stream, command, label, restored: !settle }, answer),
      },
      (sync) => {
        sync.adopt(this.adopted.get(stream) ?? []);
        this.adopted.delete(stream);
        sync.setOnline(connection.state === 'online');
      },
    );
  }

  /** Moves every stream over to another user, or to none. Nothing of one user's is sent or shown as another's. */
  private switchUser(identity: Identity | undefined): void {
    const previous = this.account;
    if (identity?.user === previous?.locks.user) return;
    this.identity = identity;
    this.store.set(IDENTITY, identity);
    this.account = identity && {
      locks: new OutboxLocks(this.store, identity.user),
      adopting: new Serial(),
    };
    this.adopted.clear();
    this.adopt();
    const why = new TurnbackError('unauthorized', 'Its user signed out; it is sent when they sign in again');
    for (const { channel } of this.streams.values()) {
      if (previous) channel.stop(why);
      void this.start(channel);
    }
    void this.store.saved().then(() => previous?.locks.release());
    this.changes.next();
  }

  /** Sends the commands that earlier clients left, whether or not their streams are opened again. */
  private adopt(): void {
    const { account } = this;
    if (!account) return;
    void account.adopting.add(async () => {
      const stored = await account.locks.adopt();
      if (account !== this.account) return;
      for (const stream of new Set(stored.map((queued) => queued.stream))) {
        const commands = stored.filter((queued) => queued.stream === stream);
        const { sync } = (this.streams.get(stream) ?? this.add(stream, !!commands.at(-1)!.partial)).channel;
        if (sync) sync.adopt(commands);
        else this.adopted.set(stream, [...(this.adopted.get(stream) ?? []), ...commands]);
      }
    });
  }

  private onState(): void {
    const { state, identity } = this.connection;
    if (state === 'online') {
      if (identity?.user === this.identity?.user) this.adopt();
      this.switchUser(identity);
      this.store.set(IDENTITY, identity);
      void dropErased(this.store, this.rest, identity!.user, (stream) => this.streams.has(stream));
    }
    // After a reload, nothing is shown until someone signs in. Until then the view and its outbox stay.
    if (state === 'unauthorized') this.store.set(IDENTITY);
    for (const { channel } of this.streams.values()) {
      if (state === 'unauthorized' && !this.account) channel.stop(this.connection.error!);
      channel.sync?.setOnline(state === 'online');
      channel.changed();
    }
    this.changes.next();
  }

  private onFrame(frame: ServerFrame): void {
    const { stream = '' } = frame.data as { stream?: string };
    if (frame.event !== 'presence') this.streams.get(stream)?.channel.sync?.receive(frame);
  }

  private report(about: Omit<Refused, 'error'>, answer: CommandResult | TurnbackError): void {
    if (answer instanceof TurnbackError) this.refusals.post({ ...about, error: answer }, about.restored);
    else for (const event of answer.events) if (event.outcome) this.moves.post(event, about.restored);
  }
}
