/** One message to an agent, followed in the terminal until its run ends. */
import pLimit from 'p-limit';
import { createClient, newId } from 'turnback/client';
import type { Event, State } from 'turnback/engine';
import type { Space } from '../../sessions/kind/index.js';
import { effectOf, type Card, type Workspace } from '../kind/index.js';
import { Failure, usageFailure } from 'turnback/local/failure';
import { namesIn } from '../../sessions/cli/index.js';
import { confirm } from 'turnback/cli-kit/confirm';
import { print, printJson, printResult, printMessage, wantsJson } from 'turnback/cli-kit/output';
import { safeLines, style } from 'turnback/cli-kit/text';
import type { CurrentWorkspace } from './current-workspace.js';

const TITLE_CHARACTERS = 80;

export async function chat(
  current: CurrentWorkspace,
  text: string,
  { to, detach }: { to?: string; detach?: boolean },
): Promise<void> {
  if (!text.trim()) throw usageFailure('The message is empty.');
  const client = createClient(current.server.with({ device: 'cli' }).options);
  try {
    const { rest } = client;
    const { stream } = current.status;
    const [{ home }, { seq, state }] = await Promise.all([rest.me(), rest.state<State<Workspace>>(stream)]);
    if (!state.machine.current?.agent)
      throw new Failure('No agent is set up here.', {
        code: 'conflict',
        hint: 'Run `turnback workspace agent gemini`, for one.',
      });
    let id = newId();
    if (to === undefined) {
      const title = text.trim().replace(/\s+/g, ' ').slice(0, TITLE_CHARACTERS).toWellFormed();
      await rest.command(home, { type: 'session.create', args: { id, title, workspace: stream } });
    } else {
      const space = (await rest.state<State<Space>>(home)).state;
      const ours = Object.entries(space.sessions).filter(([, session]) => session.workspace === stream);
      id = namesIn({ ...space, sessions: Object.fromEntries(ours) }).session(to);
    }
    await rest.command(home, { type: 'session.message', args: { id, text } });
    if (detach) return printResult({ conversation: id }, () => [`Sent. The conversation is ${id}.`]);
    printMessage(`Conversation ${id}. Ctrl+C leaves it running.`);

    const follower = new ChatFollower(current, id, state.agents[id]?.queued.length ?? 0);
    const events = client.open(stream).follow(seq);
    await new Promise<void>((resolve, reject) => {
      events.subscribe({ next: (event) => follower.onEvent(event) && resolve(), error: reject });
    });
    if (follower.failure) throw new Failure(follower.failure);
  } finally {
    await client.close();
  }
}

/** Prints one run's events, and asks the user its permission questions. */
class ChatFollower {
  /** The warning that the run ended on. */
  failure: string | undefined;
  #run: string | undefined;
  /** What has been shown of the reply that is arriving. */
  #shown = '';
  readonly #questions = pLimit(1);

  constructor(
    private readonly current: CurrentWorkspace,
    private readonly conversation: string,
    /** How many messages were waiting before ours. */
    private ahead: number,
  ) {}

  /** Shows an event if it is our run's, and says whether the run is over. */
  onEvent(event: Event): boolean {
    const { card } = effectOf(event);
    if (card?.conversation !== this.conversation) {
      for (const write of this.#run ? event.writes : [])
        if ('value' in write) this.#onWrite(write.path, write.value);
      return false;
    }
    if (card.kind === 'message' && !this.#run && this.ahead-- === 0) this.#run = card.id;
    if (card.kind === 'warning' && (!card.run || card.run === this.#run)) this.failure ??= card.label;
    if (!this.#run || card.run !== this.#run) return this.failure !== undefined;
    this.#show(card);
    return card.kind === 'stop';
  }

  #show(card: Card): void {
    if (wantsJson()) return 'partOf' in card ? undefined : printJson(card);
    if (card.kind === 'reply') {
      const rest = card.text.startsWith(this.#shown) ? card.text.slice(this.#shown.length) : `\n${card.text}`;
      process.stdout.write(safeLines(card.partOf ? card.text : `${rest}\n`));
      this.#shown = card.partOf ? this.#shown + card.text : '';
    } else if (['edit', 'command', 'branch', 'permission'].includes(card.kind))
      print([style.dim(`· ${card.label} (${card.id})`)]);
  }

  #onWrite(path: string, value: unknown): void {
    if (value === 'waiting' && path === `/agents/${this.conversation}/status`)
      printMessage('Waiting for another conversation’s run to end.');
    const id = /^\/permissions\/([^/]+)$/.exec(path)?.[1];
    const asked = value as Workspace['permissions'];
    if (!id || asked.conversation !== this.conversation) return;
    const what =
      asked.detail && asked.detail !== asked.title ? `${asked.title} (${asked.detail})` : asked.title;
    if (asked.diff) printMessage(asked.diff.trimEnd().split('\n'));
    if (!process.stdin.isTTY)
      return printMessage([
        `The agent asks: ${what}`,
        `Answer in the app, or with: turnback workspace approve ${id}`,
      ]);
    void this.#questions(async () => {
      const allow = await confirm(`Allow ${what}?`, {}).then(
        () => true,
        () => false,
      );
      // Another device may have answered first.
      await this.current.answer(id, asked.options, allow).catch(() => {});
    });
  }
}
