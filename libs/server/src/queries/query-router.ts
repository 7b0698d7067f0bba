import type { Subscription } from 'rxjs';
import { byRecord, pathOf, type Kind } from '#engine';
import type { LoadedStream } from '#log';
import type { View } from '../dispatch/dispatcher.js';
import type { Commit, Published } from '../dispatch/queued-command.js';
import { followersOf, mayFlip, type Mention } from './followers.js';
import type { Address } from './reader.js';
import { WindowIndex } from './window-index.js';
import type { Window } from './window.js';

/** What a router tells a subscription. It ends each commit's calls with `committed`. */
export interface Subscriber {
  /** A record changed that it holds or watches, or that falls into the given window; or a member did. */
  touch(address: Address, window?: Window): void;
  /** An event is its user's, or belongs to one of its histories. */
  note(event: Published, origin: object | undefined): void;
  /** Whether any of these records has become visible or hidden to its user. */
  seesFlip(loaded: LoadedStream, mentions: readonly Mention[]): boolean;
  committed(loaded: LoadedStream): void;
  /** What it holds can't be brought up to date by a patch. */
  restart(): void;
}

/** Subscribers by some key. */
class Listeners {
  private readonly byKey = new Map<string, Set<Subscriber>>();

  add(key: string, subscriber: Subscriber): void {
    this.byKey.set(key, (this.byKey.get(key) ?? new Set<Subscriber>()).add(subscriber));
  }

  delete(key: string, subscriber: Subscriber): void {
    const found = this.byKey.get(key);
    if (found?.delete(subscriber) && !found.size) this.byKey.delete(key);
  }

  of(key: string | undefined): Iterable<Subscriber> {
    return this.byKey.get(key!) ?? NOBODY;
  }
}

const NOBODY: readonly Subscriber[] = [];

/**
 * Hands one stream's commits to the query subscriptions that they concern. It finds those by look-ups,
 * so a commit costs nothing for the others.
 */
export class QueryRouter {
  readonly byPath = new Listeners();
  readonly byActor = new Listeners();
  readonly byScope = new Listeners();
  readonly windows = new WindowIndex<Subscriber>();
  private readonly subscribers = new Set<Subscriber>();
  /** The collections that have been queried or included, and those that decide who can read them. */
  private readonly queried = new Set<string>();
  private readonly subscription: Subscription;

  constructor(
    view: View,
    private readonly kind: Kind,
    private readonly onEmpty: () => void,
  ) {
    this.subscription = view.watch((commit) => (commit === 'reset' ? this.restart() : this.route(commit)));
  }

  join(subscriber: Subscriber): void {
    this.subscribers.add(subscriber);
  }

  leave(subscriber: Subscriber): void {
    if (!this.subscribers.delete(subscriber) || this.subscribers.size) return;
    this.subscription.unsubscribe();
    this.onEmpty();
  }

  noteQueried(collection: string): void {
    this.queried.add(collection);
    const rule = this.kind.readRules?.get(collection);
    if (typeof rule === 'object' && !this.queried.has(rule.target)) this.noteQueried(rule.target);
  }

  private restart(): void {
    for (const subscriber of this.subscribers) subscriber.restart();
  }

  private route({ loaded, notices }: Commit): void {
    const { model } = loaded;
    const concerned = new Set<Subscriber>();
    const touched = new Map<string, Address>();
    const leaders: Mention[] = [];
    for (const { events, origin } of notices) {
      for (const published of events) {
        const { actor, scope, writes, baseline, declarations, type } = published.event;
        if (baseline || declarations || type === 'stream.migrate' || type === 'stream.erase')
          return this.restart();
        for (const record of byRecord(writes))
          if (record.id) touched.set(pathOf(record.collection, record.id), record);
        for (const mention of published.traced?.mentions ?? []) if (mayFlip(mention)) leaders.push(mention);
        for (const subscribers of [this.byActor.of(actor), this.byScope.of(scope)]) {
          for (const subscriber of subscribers) {
            subscriber.note(published, origin);
            concerned.add(subscriber);
          }
        }
      }
    }

    if (leaders.length) this.addFollowers(loaded, leaders, touched);
    for (const [path, address] of touched) {
      const touch = (window: Window | undefined, subscriber: Subscriber) => {
        subscriber.touch(address, window);
        concerned.add(subscriber);
      };
      const holders = address.collection === 'members' ? this.subscribers : this.byPath.of(path);
      for (const subscriber of holders) touch(undefined, subscriber);
      const record = model.get(address.collection, address.id);
      if (record) this.windows.find(address, record, touch);
    }
    for (const subscriber of concerned) subscriber.committed(loaded);
  }

  /** Once there are more followers than subscribers, it is cheaper to ask those whether any of it matters. */
  private addFollowers(loaded: LoadedStream, leaders: Mention[], touched: Map<string, Address>): void {
    let room = this.subscribers.size;
    for (const follower of followersOf(this.kind, loaded.model, leaders, this.queried)) {
      if (room-- === 0 && ![...this.subscribers].some((each) => each.seesFlip(loaded, leaders))) return;
      touched.set(pathOf(follower.collection, follower.id), follower);
    }
  }
}

/** One node's routers, by stream. */
export class QueryRouters {
  private readonly routers = new Map<string, QueryRouter>();

  /** Call it within a read, and join the router at once. */
  of(view: View, kind: Kind): QueryRouter {
    const { stream } = view.unfiltered;
    const router = this.routers.get(stream) ?? new QueryRouter(view, kind, () => this.routers.delete(stream));
    this.routers.set(stream, router);
    return router;
  }
}
