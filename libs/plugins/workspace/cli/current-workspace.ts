/** The workspace that a command was run in. */
import type { State } from 'turnback/engine';
import { askHost } from '../host/ask.js';
import { mayBeAttached, readConfigs, serverEnv } from '../host/storage/config.js';
import type { Routes } from '../host/routes.js';
import {
  effectOf,
  queryText,
  type Card,
  type CardKind,
  type CardPage,
  type CardQuery,
  type ListedCard,
} from '../kind/cards.js';
import type { PermissionOption, Workspace } from '../kind/index.js';
import { connect } from 'turnback/local/connect';
import type { ServerLink } from 'turnback/local/link';
import { errorCode, errorText, Failure } from 'turnback/local/failure';
import { homePath } from 'turnback/local/home';
import type { CommandResult } from 'turnback/protocol';
import { printMessage } from 'turnback/cli-kit/output';
import { progress } from 'turnback/cli-kit/progress';

export type Status = Awaited<ReturnType<Routes['status']>>;

/** Asks the host about the current folder. Outside any workspace, it refuses without starting anything. */
export function callHost<R extends Exclude<keyof Routes, 'init'>>(
  route: R,
  json: Omit<Parameters<Routes[R]>[1], 'cwd'>,
) {
  const [home, cwd] = [homePath(), process.cwd()];
  if (mayBeAttached(home, cwd)) return askHost(home, route, { ...json, cwd } as Parameters<Routes[R]>[1]);
  throw new Failure(`${cwd} is not in a workspace.`, {
    code: 'not_found',
    hint: 'Attach it with `turnback workspace init`.',
  });
}

/** The card that a command made, or in a dry run would make. */
export function cardIn<K extends CardKind>({ events, preview = events }: CommandResult): Card<K> | undefined {
  return preview.map((event) => effectOf(event).card).find(Boolean) as Card<K> | undefined;
}

const POLL_MS = 500;
/** Without a terminal, progress is a line this often. */
const LINE_MS = 5_000;

/** Waits for a command, and shows on stderr how far the host is with a long one. */
export async function withProgress<T>(work: Promise<T>): Promise<T> {
  let bar: ReturnType<typeof progress> | undefined;
  let [label, waited, ended] = ['', 0, false];
  async function poll(): Promise<void> {
    const { isTTY } = process.stderr;
    const isDue = isTTY || (waited += POLL_MS) % LINE_MS === 0;
    const step = isDue && (await callHost('progress', {})).step;
    if (ended) return;
    timer.refresh();
    if (!step) return;
    if (!isTTY) printMessage(`${step.label}: ${step.done} of ${step.total}`);
    if (step.label !== label) bar = progress((label = step.label));
    bar?.update(step.done, step.total);
  }
  const timer = setTimeout(() => void poll().catch(() => {}), POLL_MS);
  try {
    return await work;
  } catch (error) {
    if (errorCode(error) !== 'busy') throw error;
    throw new Failure(errorText(error), {
      code: 'busy',
      hint: 'Let that run finish, or end it with --stop.',
    });
  } finally {
    ended = true;
    clearTimeout(timer);
    bar?.end();
  }
}

export function printTrouble({ trouble, warning }: Status): void {
  if (trouble) printMessage(`Recording has stopped. ${trouble}`);
  else if (warning) printMessage(warning);
}

export class CurrentWorkspace {
  private constructor(
    readonly status: Status,
    readonly server: ServerLink,
  ) {}

  /** Finds the workspace and its server, and has the host send all that it has recorded. */
  static async find(): Promise<CurrentWorkspace> {
    const home = homePath();
    const { stream } = await callHost('status', { local: true });
    const config = readConfigs(home).find((each) => each.stream === stream)!;
    const server = await connect({
      env: process.env.TURNBACK_TOKEN ? process.env : serverEnv(home, config),
    });
    const status = await callHost('settle', server.localHome ? {} : { url: server.url, token: server.token });
    printTrouble(status);
    return new CurrentWorkspace(status, server);
  }

  get<T>(route: string): Promise<T> {
    return this.server.json('GET', `/streams/${this.status.stream}/${route}`);
  }

  /** One page of cards. */
  readonly cards = async (query: CardQuery): Promise<ListedCard[]> =>
    (await this.get<CardPage>(`cards?${queryText(query)}`)).cards;

  /** All of this folder's checkpoints, oldest first. */
  async checkpoints(): Promise<ListedCard<'checkpoint'>[]> {
    const cards: ListedCard<'checkpoint'>[] = [];
    const query = { kinds: ['checkpoint'], folder: this.status.folder, limit: 1000 } as const;
    for (let more = true; more;) {
      const page = await this.get<CardPage>(
        `cards?${queryText({ ...query, after: cards.at(-1)?.seq ?? 0 })}`,
      );
      cards.push(...(page.cards as ListedCard<'checkpoint'>[]));
      more = page.more;
    }
    return cards;
  }

  async state(): Promise<State<Workspace>> {
    return (await this.server.state<State<Workspace>>(this.status.stream)).state;
  }

  /** Answers an agent's question with a yes or a no, choosing the one-time option if there is one. */
  answer(id: string, options: readonly PermissionOption[], allow: boolean): Promise<CommandResult> {
    const word = allow ? 'allow' : 'reject';
    const fit = options.filter(({ kind }) => kind.startsWith(word));
    const option = (fit.find(({ kind }) => kind.endsWith('once')) ?? fit[0])?.id ?? word;
    return this.run('answer', 'permission.answer', { id, option });
  }

  /** Runs a command. The id of the card that it makes starts with `noun`. */
  run(noun: string, type: string, args: object, dryRun?: true): Promise<CommandResult> {
    // Loading it takes 5 ms, which the commands that never come here are spared.
    const { randomBytes } = process.getBuiltinModule('node:crypto');
    const command = { id: `${noun}-${randomBytes(6).toString('hex')}`, type, args, dryRun };
    return withProgress(this.server.with({ timeoutMs: 0 }).command(this.status.stream, command));
  }
}
