/**
 * One client's socket. It knows nothing of Nest or `ws`.
 *
 * Frames take effect in the order sent. Commands for one stream are pipelined, because their lane
 * keeps that order; any other frame waits for the answers before it. Frames also wait for the
 * user's share and the credential's rate. When the inbox fills, the socket stops being read, so a
 * fast sender is slowed and never refused.
 */
import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LimitFunction } from 'p-limit';
import type { Logger } from 'pino';
import { isRefusal, refuse, type JsonObject, type Refusal } from '#engine';
import type { Log } from '#log';
import { TurnbackError, isTransient, problemOf, type Problem, type Subscribe } from '#protocol';
import type { Authenticator, Principal } from '../auth/authenticator.js';
import { homeOf } from '../auth/home.js';
import type { Tokens } from '../auth/tokens.js';
import type { Dispatcher, View } from '../dispatch/dispatcher.js';
import { resultJson, type Answer, type Checked } from '../dispatch/job.js';
import { problemFor } from '../http/problems.js';
import { PER_USER, type Allowance, type Share, type Shares } from '../limits/shares.js';
import { Follower, type FollowerHost } from './follower.js';
import { Outlet, type Wire } from './outlet.js';
import { readFrame, readSubscribe, type Incoming } from './read-frame.js';

export interface Services {
  readonly authenticator: Authenticator;
  readonly dispatcher: Dispatcher;
  readonly log: Log;
  readonly logger: Logger;
  readonly shares: Shares;
  readonly tokens: Tokens;
  /** Lets a few subscriptions start at a time, so that a crowd's return leaves the database room to commit. */
  readonly admit: LimitFunction;
}

/** How much may wait on one connection. */
const INBOX = { frames: 1000, bytes: 4 * 1024 * 1024 };
/** Larger frames wait as bytes, because parsed JSON can take many times the room. */
const PARSED_AT_ONCE = 1024;
/** In requests, for the rate limit. */
const FRAME_COST = 0.1;
const MOST_SUBSCRIPTIONS = 1000;
const MOST_PARKED = 16;
const LONGEST_TIMER = 2 ** 31 - 1;
/** WebSocket close codes. */
export const CLOSE = { goingAway: 1001, refused: 1008, tryLater: 1013 };

export class Connection implements FollowerHost {
  readonly outlet: Outlet;
  readonly followers = new Map<string, Follower>();
  principal: Principal | undefined;
  /** Set once the socket has closed. */
  gone = false;
  /** Set with the principal. */
  private limits: { share: Share; allowance: Allowance } | undefined;
  private readonly inbox: (Incoming | Uint8Array)[] = [];
  private inboxBytes = 0;
  private paused = false;
  /** The commands that await their answers, all for one stream. */
  private readonly flight = { stream: '', frames: 0 };
  /** Commands that wait for a relay, or behind one that does, by stream. They hold up no other stream. */
  private readonly parked = new Map<string, (() => void)[]>();
  /** Set while frames wait for something other than answers. */
  private busy = false;
  /** Lets one frame through after the credentials were confirmed, however long confirming took. */
  private vouched = false;
  /** Set once no further frame may take effect. The socket closes when the flight has landed. */
  private ending: { code: number; reason: string } | undefined;
  private expiry: NodeJS.Timeout | undefined;

  constructor(
    private readonly wire: Wire,
    private readonly services: Services,
    /** The request that opened the socket. */
    private readonly request: IncomingMessage,
  ) {
    this.outlet = new Outlet(wire);
  }

  receive(message: Uint8Array, binary: boolean): void {
    if (this.ending) return;
    const frame = binary || message.length <= PARSED_AT_ONCE ? readFrame(message, binary) : undefined;
    if (frame?.event === 'ping' && this.principal) return this.outlet.send({ event: 'pong', data: {} });
    this.inbox.push(frame ?? message);
    this.inboxBytes += message.length;
    this.pump();
  }

  /** Handles the frames whose turn has come. Call it when the socket has drained, too. */
  readonly pump = (): void => {
    const { inbox } = this;
    while (!this.ending && !this.busy && inbox[0] && !this.outlet.congested) {
      const frame = inbox[0] instanceof Uint8Array ? (inbox[0] = readFrame(inbox[0], false)) : inbox[0];
      if (!this.take(frame)) break;
      inbox.shift();
      this.inboxBytes -= frame.bytes;
    }
    // Nothing is read from a stranger beyond the hello that is being checked.
    const crowded = this.principal
      ? inbox.length >= INBOX.frames || this.inboxBytes >= INBOX.bytes
      : this.busy;
    const full = crowded && !this.ending;
    if (full !== this.paused) this.wire[full ? 'pause' : 'resume']();
    this.paused = full;
  };

  /** Closes the connection if its credential is no longer valid. */
  recheck(): void {
    if (!this.principal || this.ending || this.principal.valid()) return;
    this.fail({}, problemOf(refuse('unauthorized', 'The token was revoked or has expired')), true);
  }

  /** Runs no more frames, and closes once the commands in flight are answered. */
  end(code: number, reason: string): void {
    this.ending ??= { code, reason };
    this.inbox.length = 0;
    this.pump();
    if (this.flight.frames) return;
    clearTimeout(this.expiry);
    for (const [stream, follower] of this.followers) {
      follower.flush();
      this.unfollow(stream);
    }
    this.wire.close(this.ending.code, this.ending.reason);
  }

  /** Call it when the socket has closed. */
  closed(): void {
    this.gone = true;
    if (this.limits) this.limits.share.sockets--;
    this.end(CLOSE.goingAway, 'closed');
  }

  lost({ stream, stacks }: Subscribe, resync: boolean): void {
    this.unfollow(stream);
    if (!resync) return;
    this.inbox.unshift({ event: 'subscribe', data: { stream, stacks }, bytes: 0 });
    queueMicrotask(this.pump);
  }

  /** Starts on a frame, or returns false if it must wait. */
  private take(frame: Incoming): boolean {
    const { flight, principal } = this;
    let { refusal } = frame;
    const pipelined = frame.event === 'command' && principal && !refusal;
    if (flight.frames && !(pipelined && frame.data.stream === flight.stream && this.hasRoom())) return false;
    if (this.heldBack(frame)) return false;
    if (pipelined) {
      const checked = this.services.dispatcher.check(principal, frame.data.stream, frame.data);
      if (!isRefusal(checked)) {
        const slow = this.parked.has(checked.stream) || this.services.dispatcher.relayOf(checked);
        return slow ? this.park(principal, checked) : this.submit(principal, checked, frame.bytes);
      }
      Object.assign(frame, { refusal: (refusal = checked) });
    }
    if (flight.frames) return false;
    this.waitFor(this.handle(frame, refusal), frame);
    return true;
  }

  private hasRoom(): boolean {
    const { frames, bytes } = this.limits!.share;
    return frames < PER_USER.frames && bytes < PER_USER.bytes;
  }

  /** Makes a frame wait for the rate limit, or for word that its credential still stands. */
  private heldBack(frame: Incoming): boolean {
    if (!this.limits) return false;
    const { tokens } = this.services;
    if (!this.vouched && !tokens.trusted) {
      // An error must not overtake the answers before it.
      if (!this.flight.frames)
        this.waitFor(
          tokens.confirm().then(() => (this.vouched = true)),
          frame,
        );
      return true;
    }
    const ms = this.limits.allowance.spend(FRAME_COST);
    if (ms) this.waitFor(sleep(ms, null, { ref: false }), frame);
    this.vouched = false;
    return ms > 0;
  }

  /** Holds the inbox until `work` is done. If that fails, `frame` is answered with the error. */
  private waitFor(work: Promise<unknown>, frame: Incoming): void {
    this.busy = true;
    work
      .catch((error: unknown) => {
        const fatal = frame.event === 'hello' || !this.principal;
        this.fail(frame.data, problemFor(error, this.services.logger), fatal);
      })
      .finally(() => {
        this.busy = false;
        this.pump();
      });
  }

  private submit(sender: Principal, checked: Checked, bytes: number): true {
    const { flight } = this;
    const { share } = this.limits!;
    const { stream } = checked;
    flight.stream = stream;
    flight.frames++;
    share.frames++;
    share.bytes += bytes;
    const reply = (answer: Answer | Refusal) => {
      flight.frames--;
      share.frames--;
      share.bytes -= bytes;
      this.answer(checked, answer);
    };
    this.services.dispatcher.submit({ checked, sender, reply, origin: this });
    return true;
  }

  private park(sender: Principal, checked: Checked): boolean {
    const { stream } = checked;
    const queue = this.parked.get(stream) ?? [];
    if (this.flight.frames || queue.length >= MOST_PARKED || this.parked.size >= MOST_PARKED) return false;
    const reply = (answer: Answer | Refusal) => {
      queue.shift();
      this.answer(checked, answer);
      if (queue[0] && !this.ending) queue[0]();
      else this.parked.delete(stream);
    };
    this.parked.set(stream, queue);
    if (queue.push(() => this.services.dispatcher.submit({ checked, sender, reply })) === 1) queue[0]!();
    return true;
  }

  private answer({ stream, command }: Checked, answer: Answer | Refusal): void {
    this.followers.get(stream)?.flush();
    if (isRefusal(answer)) this.fail({ id: command.id, stream }, problemOf(answer));
    else this.outlet.sendJson('result', resultJson(answer));
    if (this.ending) this.end(this.ending.code, this.ending.reason);
    else if (this.inbox.length) queueMicrotask(this.pump);
  }

  private async handle({ event, data }: Incoming, refusal: Refusal | undefined): Promise<void> {
    if (refusal) throw TurnbackError.from(refusal);
    if (event === 'hello') return this.hello(data);
    if (!this.principal)
      throw new TurnbackError('unauthorized', 'The first frame must be hello {token, device}');
    if (event === 'ping') return this.outlet.send({ event: 'pong', data: {} });
    if (event !== 'subscribe' && event !== 'unsubscribe') {
      throw new TurnbackError('invalid', `There is no frame named “${event.slice(0, 128)}”`);
    }
    const request = readSubscribe(data);
    if (isRefusal(request)) throw TurnbackError.from(request);
    this.unfollow(request.stream);
    if (event === 'subscribe') await this.subscribe(this.principal, request);
  }

  private async hello({ token, device }: JsonObject): Promise<void> {
    const known = this.principal;
    const principal = await this.services.authenticator.authenticate(
      token,
      known ? known.device : device,
      this.request,
    );
    const { actor, scope, expiresAt } = principal;
    if (scope !== 'user')
      throw new TurnbackError('forbidden', `Sync needs a user's token; this one has the scope ${scope}`);
    if (known && known.actor !== actor)
      throw new TurnbackError('unauthorized', 'A renewed token must be the same user’s');
    if (this.ending) return;
    const { shares } = this.services;
    const share = this.limits?.share ?? shares.shareOf(principal);
    if (!known) {
      if (share.sockets >= PER_USER.sockets) {
        throw new TurnbackError('rate_limited', `A user may have ${PER_USER.sockets} sockets on one node`);
      }
      share.sockets++;
      this.wire.welcomed();
    }
    this.principal = principal;
    this.limits = { share, allowance: shares.allowanceOf(principal) };
    const until = expiresAt === undefined ? undefined : new Date(expiresAt).toISOString();
    this.outlet.send({ event: 'welcome', data: { user: actor, home: homeOf(actor), expiresAt: until } });
    this.watchExpiry();
  }

  private watchExpiry(): void {
    clearTimeout(this.expiry);
    this.recheck();
    const { expiresAt } = this.principal!;
    if (expiresAt === undefined || this.ending) return;
    this.expiry = setTimeout(
      () => this.watchExpiry(),
      Math.min(expiresAt - Date.now() + 1, LONGEST_TIMER),
    ).unref();
  }

  private async subscribe(sender: Principal, request: Subscribe): Promise<void> {
    if (this.followers.size >= MOST_SUBSCRIPTIONS) {
      throw new TurnbackError('too_large', `A connection may follow at most ${MOST_SUBSCRIPTIONS} streams`);
    }
    const { share } = this.limits!;
    if (share.subscriptions >= PER_USER.subscriptions) {
      throw new TurnbackError(
        'too_large',
        `A user may have ${PER_USER.subscriptions} subscriptions on one node`,
      );
    }
    const { admit, dispatcher, log } = this.services;
    const follow = async (view: View) => {
      const follower = new Follower(this, sender, request, view);
      await follower.start(view, log);
      if (this.ending) return follower.stop();
      this.followers.set(request.stream, follower);
      share.subscriptions++;
    };
    await admit(() => (this.ending ? undefined : dispatcher.read(sender, request.stream, follow)));
  }

  private unfollow(stream: string): void {
    this.followers.get(stream)?.stop();
    if (this.followers.delete(stream)) this.limits!.share.subscriptions--;
  }

  /** Answers a frame with an error. After a transient one, no later command may run. */
  private fail({ id, stream }: JsonObject, problem: Problem, fatal = false): void {
    const echo = (value: unknown) => (typeof value === 'string' && value.length <= 1024 ? value : undefined);
    this.outlet.send({ event: 'error', data: { id: echo(id), stream: echo(stream), ...problem } });
    if (isTransient(problem.code)) this.end(CLOSE.tryLater, problem.code);
    else if (fatal) this.end(CLOSE.refused, problem.code);
  }
}
