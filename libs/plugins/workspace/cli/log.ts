import type { Command } from 'commander';
import { integer } from 'turnback/cli-kit/arguments';
import { print, printJson, printMessage, table, wantsJson } from 'turnback/cli-kit/output';
import { style } from 'turnback/cli-kit/text';
import { fileCountOf, isLost, type ListedCard } from '../kind/cards.js';
import { describeFile, labelFor, listOf } from '../kind/describe.js';
import { callHost, CurrentWorkspace } from './current-workspace.js';

const DEFAULT_LIMIT = 50;
const NAMED_FILES = 5;

export function defineLog(workspace: Command): void {
  workspace
    .command('log')
    .description('List the changes by turn, oldest first')
    .option(
      '-n, --limit <n>',
      `how many of the newest to list (default: ${DEFAULT_LIMIT}, and all with --json)`,
      integer('--limit', 1),
    )
    .action(log);
}

/** A time on this machine's clock, to the minute. */
export const localTime = (at: string): string =>
  new Date(Date.parse(at) - new Date(at).getTimezoneOffset() * 60_000)
    .toISOString()
    .slice(0, 16)
    .replace('T', ' ');

export const promptOf = (message?: ListedCard): string =>
  message?.label ? `“${message.label}”` : '(no prompt was recorded)';

/** What a card did. The labels of an edit and of a small outside change name their files already. */
function describeCard(card: ListedCard, user: string, status?: string): string {
  const { kind, files = [], undone } = card;
  const label = labelFor(user, { ...card, by: card.by ?? user });
  const paths = files.map(({ path }) => path);
  const unsaved = files.filter(
    (file) =>
      !file.private && !isLost(file) && [file.before, file.after].some((side) => side?.type === 'uncaptured'),
  );
  const isNamed = paths.every((path) => kind !== 'command' && label.includes(path));
  const notes = [
    kind === 'edit' && files[0] ? describeFile(files[0]) : '',
    isNamed ? '' : listOf(paths, NAMED_FILES, fileCountOf(card)),
    kind !== 'edit' && unsaved.length ? `uncaptured: ${listOf(unsaved.map(({ path }) => path))}` : '',
    status,
    undone ? 'undone' : '',
  ].filter(Boolean);
  return label + (notes.length ? style.dim(` (${notes.join('; ')})`) : '');
}

async function log({ limit }: { limit?: number }): Promise<void> {
  await CurrentWorkspace.find();
  if (wantsJson()) return printJson({ changes: (await callHost('log', {})).changes.slice(limit && -limit) });
  const { turns, more, user, statuses } = await callHost('turns', { limit: limit ?? DEFAULT_LIMIT });
  if (!turns.length) return print('No changes yet.');
  if (more) printMessage(style.dim('Older changes are left out. --limit shows more.'));
  const rows = turns.flatMap(({ run, message, cards }) => {
    const time = localTime((message ?? cards[0]!).at);
    const describe = (card: ListedCard) => describeCard(card, user, statuses[card.id]);
    if (run === null) return [[time, cards[0]!.id, describe(cards[0]!)]];
    return [
      [time, style.yellow(run), style.bold(promptOf(message))],
      ...cards.map((card) => ['', `  ${card.id}`, `  ${describe(card)}`]),
    ];
  });
  print(table(rows));
}
