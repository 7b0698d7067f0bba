/** Listing and undoing the changes that agents made to a workspace's files. */
import { z } from 'zod';
import type { State } from 'turnback/engine';
import {
  CHANGE_KINDS,
  effectOf,
  fileCountOf,
  isReversal,
  queryText,
  type CardPage,
  type CardQuery,
} from '../kind/cards.js';
import { describeReversal } from '../kind/describe.js';
import { completeTarget, type Target } from '../kind/ids.js';
import { MAIN, type Workspace } from '../kind/records.js';
import { TurnbackError } from 'turnback/protocol/problem';
import { defineTool, type Backend } from 'turnback/mcp';

const workspace = z
  .string()
  .optional()
  .describe('The folder’s absolute path, or its stream. May be left out if there is only one workspace');

/** The stream that a tool's `workspace` means. */
async function streamOf(backend: Backend, wanted: string | undefined): Promise<string> {
  if (wanted?.startsWith('workspace:')) return wanted;
  const all = [];
  for (const { stream } of await backend.streams()) {
    if (!stream.startsWith('workspace:')) continue;
    const { folders } = (await backend.state<State<Workspace>>(stream)).state;
    all.push({ stream, path: folders[MAIN]?.path, paths: Object.values(folders).map(({ path }) => path) });
  }
  const found = all.filter(({ paths }) =>
    paths.some((path) => !wanted || `${wanted}/`.startsWith(`${path}/`)),
  );
  if (found.length === 1) return found[0]!.stream;
  if (!all.length)
    throw new TurnbackError(
      'not_found',
      'There is no workspace. `turnback workspace init` attaches a folder',
    );
  const choices = (found.length ? found : all).map(({ stream, path }) => `${stream} (${path})`).join(', ');
  throw new TurnbackError(
    found.length ? 'invalid' : 'not_found',
    `Give one of these as workspace: ${choices}`,
  );
}

const pageOf = (backend: Backend, stream: string, query: CardQuery) =>
  backend.request<CardPage>('GET', `/v1/streams/${encodeURIComponent(stream)}/cards?${queryText(query)}`);

const listChanges = defineTool({
  name: 'list-file-changes',
  title: 'List file changes',
  description:
    'Lists the latest changes to a workspace’s files, oldest first: agents’ edits and commands, edits made outside, and undos. Use it to find the id of a change or a run to undo.',
  effect: 'reads',
  input: {
    workspace,
    conversation: z.string().optional().describe('Only this conversation’s changes'),
    before: z.int().min(1).optional().describe('For older ones: the `seq` of the oldest change seen'),
    limit: z.int().min(1).max(1000).default(50).describe('How many to list'),
  },
  output: {
    workspace: z.string(),
    more: z.boolean(),
    changes: z.array(
      z.object({
        id: z.string(),
        seq: z.int(),
        kind: z.string(),
        label: z.string(),
        paths: z.array(z.string()),
        files: z.int(),
        run: z.string().nullable(),
        conversation: z.string().nullable(),
        undone: z.boolean(),
      }),
    ),
  },
  async run({ workspace: wanted, ...query }, backend) {
    const stream = await streamOf(backend, wanted);
    const { cards, more } = await pageOf(backend, stream, { ...query, kinds: CHANGE_KINDS });
    const changes = cards.map((card) => {
      const { id, seq, kind, label, files = [], run, conversation, undone } = card;
      const paths = files.map(({ path }) => path);
      return { id, seq, kind, label, paths, files: fileCountOf(card), run, conversation, undone };
    });
    return { workspace: stream, more, changes };
  },
});

const reversalInput = {
  workspace,
  dryRun: z.boolean().optional().describe('Only say what would happen'),
  stop: z
    .boolean()
    .optional()
    .describe('End the run that has the folder, and go on. Use it only if that run is your own'),
};

const reversalOutput = {
  id: z.string(),
  dryRun: z.boolean(),
  paths: z.array(z.string()),
  summary: z.string(),
};

async function reverse(
  backend: Backend,
  type: string,
  input: z.output<z.ZodObject<typeof reversalInput>> & Target,
) {
  const { workspace: wanted, dryRun = false, ...args } = input;
  const stream = await streamOf(backend, wanted);
  const target = await completeTarget(async (query) => (await pageOf(backend, stream, query)).cards, args);
  const { events, preview = events } = await backend.command(stream, {
    type,
    args: { ...args, ...target },
    dryRun,
  });
  const card = preview.map((event) => effectOf(event).card).find(Boolean)!;
  const summary = isReversal(card) ? describeReversal(card).join('\n') : card.label;
  return { id: card.id, dryRun, paths: (card.files ?? []).map(({ path }) => path), summary };
}

const undoChanges = defineTool({
  name: 'undo-file-changes',
  title: 'Undo file changes',
  description:
    'Undoes one edit or shell command, a run’s changes, or all of a conversation’s changes from a run on. Give exactly one of change, run, backTo and last. The start of an id is enough. Later edits stay; if one collides, nothing is changed and the files are named.',
  effect: 'changes',
  input: {
    ...reversalInput,
    change: z.string().optional().describe('A change’s id'),
    run: z.string().optional().describe('A run’s id'),
    backTo: z.string().optional().describe('The id of the first run to undo'),
    last: z.boolean().optional().describe('The newest run that changed files'),
    all: z
      .boolean()
      .optional()
      .describe(
        'Also undo what changed during the run but by none of its tools. That may be the user’s work: ask first',
      ),
  },
  output: reversalOutput,
  run: (input, backend) => reverse(backend, 'workspace.undo', input),
});

const redoChanges = defineTool({
  name: 'redo-file-changes',
  title: 'Redo file changes',
  description:
    'Brings back what the last undo or restore took away from a workspace’s files. If the user made that undo, use it only when they ask.',
  effect: 'changes',
  input: {
    ...reversalInput,
    conversation: z.string().optional().describe('Only an undo in this conversation'),
  },
  output: reversalOutput,
  run: (input, backend) => reverse(backend, 'workspace.redo', input),
});

export const workspaceTools = [listChanges, undoChanges, redoChanges];
