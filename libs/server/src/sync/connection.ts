/**
 * One client's socket. It knows nothing of Nest or `ws`.
 *
 * Frames take effect in the order sent. Commands for one stream are pipelined, because their lane
 * keeps that order; any other frame waits for the answers before it. When the inbox fills, the
 * socket stops being read, so a fast sender is slowed and never refused.
 */
import type { Logger } from 'pino';
import { isRefusal, refuse, type JsonObject, type Refusal } from '#engine';
import type { Log } from '#log';
import { TurnbackError, isTransient, problemOf, type Problem, type Subscribe } from '#protocol';
import type { Authenticator, Principal } from '../auth/authenticator.js';
import { homeOf } from '../auth/home.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { resultJson, type Answer, type Checked } from '../dispatch/job.js';
import { problemFor } from '../http/problems.js';
import { Follower, type FollowerHost } from './follower.js';
import { Outlet, type Wire } from './outlet.js';
import { readFrame, readSubscribe, type Incoming } from './read-frame.js';

export interface Services {
  readonly authenticator: Authenticator;
  readonly dispatcher: Dispatcher;
  readonly log: Log;
  readonly logger: Logger;
}

/** How much may be in flight, and how much more may wait, on one connection. */
const WINDOW = { frames: 1000, bytes: 4 * 1024 * 1024 };
const MOST_SUBSCRIPTIONS = 1000;
const MOST_PARKED = 16;
const LONGEST_TIMER = 2 ** 31 - 1;
const CLOSE = { refused: 1008, tryLater: 1013 };

export class Connection implements FollowerHost {
  readonly outlet: Outlet;
  readonly followers = new Map<string, Follower>();
  principal: Principal | undefined;
  private readonly inbox: Incoming[] = [];
  private inboxBytes = 0;
  private paused = false;
  /** The commands that await their answers, all for one stream. */
  private readonly flight = { stream: '', frames: 0, bytes: 0 };
  /** Commands that wait for a relay, or behind one that does, by stream. They hold up no other stream. */
  private readonly parked = new Map<string, (() => void)[]>();
  /** Set while a frame that can't be pipelined is being handled. */
  private busy = false;
  /** Set once no further frame may take effect. The socket closes when the flight has landed. */
  private ending: { code: number; reason: string } | undefined;
  private expiry: NodeJS.Timeout | undefined;

  constructor(
    private readonly wire: Wire,
    private readonly services: Services,
  ) {
    this.outlet = new Outlet(wire);
  }

  receive(message: Uint8Array, binary: boolean): void {
    if (this.ending) return;
    const frame = readFrame(message, binary);
    if (frame.event === 'ping' && this.principal) return this.outlet.send({ event: 'pong', data: {} });
    this.inbox.push(frame);
    this.inboxBytes += frame.bytes;
    this.pump();
  }

  /** Handles the frames whose turn has come. Call it when the socket has drained, too. */
  readonly pump = (): void => {
    while (
      !this.ending &&
      !this.busy &&
      this.inbox[0] &&
      !this.outlet.congested &&
      this.take(this.inbox[0])
    ) {
      this.inboxBytes -= this.inbox.shift()?.bytes ?? 0;
    }
    const full = !this.ending && (this.inbox.length >= WINDOW.frames || this.inboxBytes >= WINDOW.bytes);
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
    for (const follower of this.followers.values()) {
      follower.flush();
      follower.stop();
    }
    this.followers.clear();
    this.wire.close(this.ending.code, this.ending.reason);
  }

  lost({ stream, stacks }: Subscribe, resync: boolean): void {
    this.followers.delete(stream);
    if (!resync) return;
    this.inbox.unshift({ event: 'subscribe', data: { stream, stacks }, bytes: 0 });
    queueMicrotask(this.pump);
  }

  /** Starts on a frame, or returns false if it must wait. */
  private take(frame: Incoming): boolean {
    const { flight, principal } = this;
    let { refusal } = frame;
    if (frame.event === 'command' && principal && !refusal) {
      const mustWait =
        frame.data.stream !== flight.stream || flight.frames >= WINDOW.frames || flight.bytes >= WINDOW.bytes;
      if (flight.frames && mustWait) return false;
      const checked = this.services.dispatcher.check(principal, frame.data.stream, frame.data);
      if (!isRefusal(checked)) {
        const slow = this.parked.has(checked.stream) || this.services.dispatcher.relayOf(checked);
        return slow ? this.park(principal, checked) : this.submit(principal, checked, frame.bytes);
      }
      Object.assign(frame, { refusal: (refusal = checked) });
    }
    if (flight.frames) return false;
    this.busy = true;
    this.handle(frame, refusal)
      .catch((error: unknown) => {
        const fatal = frame.event === 'hello' || !this.principal;
        this.fail(frame.data, problemFor(error, this.services.logger), fatal);
      })
      .finally(() => {
        this.busy = false;
        this.pump();
      });
    return true;
  }

  private submit(sender: Principal, checked: Checked, bytes: number): true {
    const { flight } = this;
    const { stream } = checked;
    flight.stream = stream;
    flight.frames++;
    flight.bytes += bytes;
    const reply = (answer: Answer | Refusal) => {
      flight.frames--;
      flight.bytes -= bytes;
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
    this.followers.get(request.stream)?.stop();
    this.followers.delete(request.stream);
    if (event === 'subscribe') await this.subscribe(this.principal, request);
  }

  private async hello({ token, device }: JsonObject): Promise<void> {
    const known = this.principal;
    const principal = await this.services.authenticator.authenticate(token, known ? known.device : device);
    const { actor, scope, expiresAt } = principal;
    if (scope !== 'user')
      throw new TurnbackError('forbidden', `Sync needs a user's token; this one has the scope ${scope}`);
    if (known && known.actor !== actor)
      throw new TurnbackError('unauthorized', 'A renewed token must be the same user’s');
    if (this.ending) return;
    this.principal = principal;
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
    await this.services.dispatcher.read(sender, request.stream, async (view) => {
      if (this.ending) return;
      const follower = new Follower(this, sender, request, view);
      await follower.start(view, this.services.log);
      if (this.ending) follower.stop();
      else this.followers.set(request.stream, follower);
    });
  }

  /** Answers a frame with an error. After a transient one, no later command may run. */
  private fail({ id, stream }: JsonObject, problem: Problem, fatal = false): void {
    const echo = (value: unknown) => (typeof value === 'string' && value.length <= 1024 ? value : undefined);
    this.outlet.send({ event: 'error', data: { id: echo(id), stream: echo(stream), ...problem } });
    if (isTransient(problem.code)) this.end(CLOSE.tryLater, problem.code);
    else if (fatal) this.end(CLOSE.refused, problem.code);
  }
}
