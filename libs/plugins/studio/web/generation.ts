/** A session's prompt, and the image that was asked for. They outlast the screen and a reload, and all tabs share them. */
import { newId, type TurnbackError } from 'turnback/client';
import { streamPath } from 'turnback/client/rest';
import { isTransient } from 'turnback/protocol';
import { retry } from 'turnback/protocol/retry';
import { Atom, account, hrefOf, me, messageOf, navigate, storedFor, toast, toastError } from 'turnback/ui';
import type { GenerationStatus } from '../kind/args.js';

interface GenerationState {
  readonly prompt: string;
  /** The call that is under way. `since` is in milliseconds. */
  readonly request?: { readonly id: string; readonly since: number; readonly cancelling?: boolean };
  /** Why the last call gave no image. */
  readonly failure?: string;
}

const POLL = { firstMs: 250, maxMs: 2000 };

/** The server counts a call that hasn't reached it as failed, so another tab's call is not asked after at once. */
const OTHER_TAB_MS = 5000;

const CHARGED = 'The service may still charge for it, and Generate starts a new one.';

/** By client, so that they go when their user signs out, and then by stream. */
const opened = new WeakMap<object, Map<string, Generation>>();

export function generationOf(stream: string): Generation {
  const { client } = me();
  const all = opened.get(client) ?? new Map<string, Generation>();
  if (!all.has(stream)) opened.set(client, all.set(stream, new Generation(stream)));
  return all.get(stream)!;
}

class Generation {
  readonly state = new Atom<GenerationState>({ prompt: '' });
  private readonly account = me();
  private readonly stored;

  constructor(private readonly stream: string) {
    this.stored = storedFor<GenerationState>(this.account.user, `generation ${stream}`);
    this.load(0);
    this.stored.watch(() => this.isSignedIn && this.load(OTHER_TAB_MS));
  }

  update(change: Partial<GenerationState>): void {
    this.state.set({ ...this.state.value, ...change });
    if (this.isSignedIn) this.stored.write(this.state.value);
  }

  async start(): Promise<void> {
    const { prompt, request } = this.state.value;
    if (request) return;
    const requestId = newId();
    this.update({ request: { id: requestId, since: Date.now() }, failure: undefined });
    await this.account.rest.json('POST', streamPath(this.stream, 'generate'), { prompt, requestId }).then(
      () => this.end(requestId),
      (error: TurnbackError) => this.awaitOutcome(requestId, error.detail),
    );
  }

  async cancel(): Promise<void> {
    const { request } = this.state.value;
    if (!request || request.cancelling) return;
    this.update({ request: { ...request, cancelling: true } });
    await this.ask('DELETE', request.id).catch((error: unknown) => {
      toastError('Couldn’t cancel')(error);
      if (this.state.value.request?.id === request.id) this.update({ request });
    });
  }

  /** Takes the stored state. If that has a call which is new here, asks how it ends, from `waitMs` on. */
  private load(waitMs: number): void {
    const { prompt, request: known } = this.state.value;
    this.state.set(this.stored.read() ?? { prompt });
    const id = this.state.value.request?.id;
    if (id && id !== known?.id)
      setTimeout(() => this.state.value.request?.id === id && void this.awaitOutcome(id), waitMs);
  }

  private get isSignedIn(): boolean {
    return account.value?.client === this.account.client;
  }

  private ask(method: string, id: string): Promise<GenerationStatus> {
    return this.account.rest.json(method, streamPath(this.stream, `generations/${id}`));
  }

  /** A call may go on after its connection has broken, so only the server can say how it ended. */
  private async awaitOutcome(id: string, cause?: string): Promise<void> {
    const ended = async () => {
      const answer = await this.ask('GET', id);
      if (answer.status === 'running') throw new Error('It is still running');
      return answer;
    };
    const retryIf = (error: unknown) => {
      const { code } = error as Partial<TurnbackError>;
      return this.isSignedIn && (!code || isTransient(code));
    };
    const { status, mayBeCharged, detail } = await retry(ended, { ...POLL, retryIf }).catch(
      (error: Error): GenerationStatus => ({ status: 'failed', detail: error.message }),
    );
    if (status === 'done') return this.end(id);
    const why =
      status === 'cancelled' ? 'The image was cancelled' : messageOf(detail ?? cause ?? 'No image came');
    this.end(id, mayBeCharged ? `${why.replace(/\.$/, '')}. ${CHARGED}` : why);
  }

  private end(id: string, failure?: string): void {
    // Another tab may have seen it end, and started the next.
    if ((this.state.value.request?.id ?? id) !== id) return;
    this.update({ request: undefined, failure });
    if (!this.isSignedIn) return;
    // The log has the prompt now, where an erasure can reach it.
    if (!failure) this.stored.write();
    const name = this.stream.replace(/^.*?:/, '');
    const href = hrefOf('studio', name);
    if (location.hash === href) return;
    const action = { label: 'Open', onClick: () => navigate(href) };
    if (failure) toast.error(`No image for ${name}`, { description: failure, duration: Infinity, action });
    else toast(`The image for ${name} is ready`, { action });
  }
}
