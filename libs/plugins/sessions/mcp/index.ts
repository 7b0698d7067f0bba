/** The session list, for an agent. Its device gives it a history apart from the user's own Ctrl+Z. */
import { z } from 'zod';
import { describeSkips, type Direction, type HistorySummary, type State } from 'turnback/engine';
import type { Session, Space } from '../kind/records.js';
import { defineTool, refused, type Effect, type Tool, type Backend } from 'turnback/mcp';

const space = z.string().optional().describe('A shared space, such as "team". Default: the user’s own');
const id = z.string().describe('From space-list-sessions');
const ids = z.array(id).describe('The whole list is one action');
const counts = { undoStackAvailable: z.int(), redoStackAvailable: z.int() };

const countsOf = ({ undo, redo }: HistorySummary) => ({ undoStackAvailable: undo, redoStackAvailable: redo });

async function streamOf(name: string | undefined, backend: Backend): Promise<string> {
  if (name === undefined) return (await backend.me()).home;
  return name.startsWith('space:') ? name : `space:${name}`;
}

const VIEWS = {
  open: ({ archived, closed, snoozedUntil }: Session) => !archived && !closed && !snoozedUntil,
  snoozed: ({ snoozedUntil }: Session) => snoozedUntil !== null,
  archived: ({ archived }: Session) => archived,
  closed: ({ closed }: Session) => closed,
  bookmarked: ({ bookmarked }: Session) => bookmarked,
  all: () => true,
};

const list = defineTool({
  name: 'space-list-sessions',
  title: 'List agent sessions',
  description: 'Lists the rows of the user’s session list, in order within each project, and the projects.',
  effect: 'reads',
  input: {
    space,
    view: z.enum(Object.keys(VIEWS) as (keyof typeof VIEWS)[]).default('all'),
    search: z.string().default('').describe('Only titles that hold this text'),
    offset: z.int().min(0).default(0),
    limit: z.int().min(1).max(1000).default(200),
  },
  output: {
    total: z.int().describe('How many match'),
    sessions: z.array(
      z.looseObject({
        id: z.string(),
        title: z.string(),
        projectId: z.string().nullable(),
        status: z.enum(['starting', 'running', 'paused', 'ended']),
        archived: z.boolean(),
        closed: z.boolean(),
        bookmarked: z.boolean(),
        pinned: z.boolean(),
        snoozedUntil: z.string().nullable(),
      }),
    ),
    projects: z.array(z.object({ id: z.string(), name: z.string() })),
  },
  async run({ space, view, search, offset, limit }, backend) {
    const { state } = await backend.state<State<Space>>(await streamOf(space, backend));
    const placeOf = ({ projectId, position }: Session) => `${projectId ?? ''}\0${position}`;
    const rows = Object.entries(state.sessions)
      .filter(([, row]) => VIEWS[view](row) && row.title.toLowerCase().includes(search.toLowerCase()))
      .sort(([, a], [, b]) => (placeOf(a) < placeOf(b) ? -1 : 1));
    return {
      total: rows.length,
      sessions: rows.slice(offset, offset + limit).map(([id, row]) => ({ id, ...row })),
      projects: Object.entries(state.projects).map(([id, { name }]) => ({ id, name })),
    };
  },
});

/** A tool that is one command of the space. Its input is the command's args, and `action` if it has several. */
function commandTool(
  about: Pick<Tool, 'name' | 'title' | 'description' | 'input'> & { effect?: Effect },
  verb?: string,
): Tool {
  return defineTool({
    effect: 'sets',
    ...about,
    input: { space, ...about.input },
    output: { changed: z.boolean(), description: z.string().optional(), ...counts },
    async run(input, backend) {
      const { space, action = verb, ...args } = input as { space?: string; action?: string };
      const stream = await streamOf(space, backend);
      const { events, history } = await backend.command(stream, { type: `session.${action}`, args });
      return { changed: events.length > 0, description: events.at(-1)?.label, ...countsOf(history) };
    },
  });
}

const ACTIONS = 'pause unpause archive unarchive close reopen bookmark unbookmark unsnooze'.split(' ');

const commands = [
  commandTool({
    name: 'space-update-sessions',
    title: 'Act on agent sessions',
    description:
      'Pauses, archives, closes or bookmarks sessions, or the reverse. space-undo takes it back, but never ' +
      'restarts an agent: pausing, archiving or closing a live session stops it.',
    input: { action: z.enum(ACTIONS), ids },
  }),
  commandTool(
    {
      name: 'space-snooze-sessions',
      title: 'Snooze agent sessions',
      description: 'Hides sessions until a time. space-undo takes it back.',
      input: { ids, until: z.string().describe('A future ISO time with an offset') },
    },
    'snooze',
  ),
  commandTool(
    {
      name: 'space-move-sessions',
      title: 'Move agent sessions',
      description:
        'Moves sessions to the end of a project, or before one of its rows. space-undo takes it back.',
      input: { ids, projectId: z.string().nullable().describe('null is no project'), before: id.optional() },
    },
    'move',
  ),
  commandTool(
    {
      name: 'space-rename-session',
      title: 'Rename an agent session',
      description: 'Gives a session a new title. space-undo takes it back.',
      input: { id, title: z.string() },
    },
    'rename',
  ),
  commandTool(
    {
      name: 'space-create-session',
      title: 'Add an agent session',
      description: 'Adds a row to the session list, without starting it. This cannot be undone.',
      effect: 'adds',
      input: { id: z.string().describe('A new id'), title: z.string(), projectId: z.string().optional() },
    },
    'create',
  ),
];

const stepTool = (direction: Direction, title: string, description: string) =>
  defineTool({
    name: `space-${direction}`,
    title,
    description: `${description} A row that someone has changed since is left alone, and listed in skipped.`,
    effect: 'changes',
    input: { space, entry: z.string().optional().describe('From space-history. Default: the latest') },
    output: {
      description: z.string(),
      outcome: z.enum(['applied', 'partial', 'failed']),
      skipped: z.array(
        z.object({
          path: z.string().optional(),
          reason: z.enum(['changed', 'gone', 'invalid', 'forbidden']),
        }),
      ),
      ...counts,
    },
    async run({ space, entry }, backend) {
      const command = { type: `history.${direction}`, args: { entry } };
      const { events, history } = await backend.command(await streamOf(space, backend), command);
      const { label, type, outcome, skipped = [] } = events.at(-1)!;
      const result = {
        description: label || type,
        outcome: outcome!,
        skipped: [...skipped],
        ...countsOf(history),
      };
      return outcome === 'failed'
        ? refused(`Could not ${direction}: ${describeSkips(skipped)}`, result)
        : result;
    },
  });

const entries = z.array(
  z.looseObject({ entry: z.string(), type: z.string(), label: z.string(), at: z.string() }),
);

const history = defineTool({
  name: 'space-history',
  title: 'Your history in the session list',
  description:
    'Lists your own actions in the session list that can be undone or redone, the next step first.',
  effect: 'reads',
  input: { space },
  output: { undo: entries, redo: entries },
  async run({ space }, backend) {
    const { undo, redo } = await backend.history(await streamOf(space, backend));
    return { undo: undo.map((entry) => ({ ...entry })), redo: redo.map((entry) => ({ ...entry })) };
  },
});

export const sessionListTools: readonly Tool[] = [
  list,
  ...commands,
  stepTool(
    'undo',
    'Undo in the session list',
    'Takes back one of your own last 25 actions, never the user’s.',
  ),
  stepTool('redo', 'Redo in the session list', 'Brings back an action that you undid.'),
  history,
];
