import { dirname, basename, join, relative, resolve, sep } from 'node:path';
import type { Command } from 'commander';
import { liesIn, resolved } from '../host/storage/config.js';
import { fileCountOf } from '../kind/cards.js';
import { describeLost, describeReversal } from '../kind/describe.js';
import { Failure, usageFailure } from 'turnback/local/failure';
import { confirm } from 'turnback/cli-kit/confirm';
import { printPreview, printResult, table } from 'turnback/cli-kit/output';
import { style } from 'turnback/cli-kit/text';
import { callHost, cardIn, CurrentWorkspace } from './current-workspace.js';

/** The options of every command that asks first. */
export interface ConfirmOptions {
  yes?: boolean;
  dryRun?: boolean;
  stop?: boolean;
}

export const withConfirmation = (command: Command): Command =>
  command
    .option('-y, --yes', 'don’t ask')
    .option('--dry-run', 'only show what would happen')
    .option('--stop', 'end the run that has the folder, and go on');

export function defineChanges(workspace: Command): void {
  workspace.command('log').description('List the changes, oldest first').action(log);
  withConfirmation(workspace.command('undo'))
    .description('Undo one change, a run, or all back to a message')
    .argument('[change]', 'a change’s id, from `turnback workspace log`')
    .option('--run <run>', 'all of that run’s edits')
    .option('--back-to <run>', 'all of the conversation’s edits from that run’s message on')
    .action(
      async (
        change: string | undefined,
        { run, backTo, ...options }: ConfirmOptions & { run?: string; backTo?: string },
      ) => {
        if ([change, run, backTo].filter((id) => id !== undefined).length !== 1)
          throw usageFailure(
            'Give one of a change, --run and --back-to.',
            '`turnback workspace log` lists them.',
          );
        await changeFiles(await CurrentWorkspace.find(), 'undo', { change, run, backTo }, options);
      },
    );
  withConfirmation(workspace.command('redo'))
    .description('Bring back what the last undo or restore took away, or one undone change')
    .argument('[change]', 'a change’s id, from `turnback workspace log`')
    .action(async (change: string | undefined, options: ConfirmOptions) =>
      changeFiles(await CurrentWorkspace.find(), 'redo', { change }, options),
    );
  withConfirmation(workspace.command('restore'))
    .description('Put the folder, or some paths, back as a checkpoint has them')
    .argument('<checkpoint>')
    .argument('[path...]')
    .option('--force', 'even if git is on another branch now')
    .action(
      async (
        checkpoint: string,
        given: string[],
        { force, ...options }: ConfirmOptions & { force?: boolean },
      ) => {
        const current = await CurrentWorkspace.find();
        const paths = given.map((path) => pathIn(current.status.root, path));
        const whole = !paths.length || paths.includes('');
        await changeFiles(
          current,
          'restore',
          { checkpoint, paths: whole ? undefined : paths, force },
          options,
        );
      },
    );
}

/** A path as typed, from the workspace's root. A link names itself, not what it points to. */
function pathIn(root: string, given: string): string {
  if (!given) throw usageFailure('A path can’t be empty.');
  const typed = resolve(given);
  const path = liesIn(typed, root) ? typed : join(resolved(dirname(typed)), basename(typed));
  if (!liesIn(path, root))
    throw new Failure(`${given} is outside the workspace ${root}.`, { code: 'invalid' });
  return relative(root, path).replaceAll(sep, '/');
}

async function log(): Promise<void> {
  await CurrentWorkspace.find();
  const listed = await callHost('log', {});
  const rows = listed.changes.map(
    ({ id, run, at, label, paths, kind, undone, checkpoint, uncaptured, status }) => {
      const notes = [
        ...(kind === 'command'
          ? [status ?? `${paths.length} changed`, ...(checkpoint ? [`after ${checkpoint}`] : [])]
          : []),
        ...(uncaptured && kind !== 'restore' ? [`uncaptured: ${uncaptured.join(', ')}`] : []),
        ...(undone ? ['undone'] : []),
      ];
      return [
        id,
        run ?? '',
        at.slice(0, 19),
        label + (notes.length ? style.dim(` (${notes.join('; ')})`) : ''),
      ];
    },
  );
  printResult(listed, () =>
    rows.length ? table(rows, ['Change', 'Run', 'Time (UTC)', 'What']) : 'No changes yet.',
  );
}

/** Shows the preview, asks once, and has exactly that plan carried out. */
async function changeFiles(
  current: CurrentWorkspace,
  verb: string,
  given: object,
  { yes, dryRun, stop }: ConfirmOptions,
): Promise<void> {
  type Kind = 'undo' | 'redo' | 'restore';
  const type = `workspace.${verb}`;
  const args = { ...given, stop };
  const preview = cardIn<Kind>(await current.run(verb, type, args, true));
  const question = `${verb[0]!.toUpperCase()}${verb.slice(1)}`;
  if (preview) {
    const [first, ...rest] = describeReversal(preview);
    printPreview([`${question}: ${first}`, ...rest]);
    if (dryRun) return printResult({ dryRun, ...preview }, () => []);
  }

  const idle = !preview || (verb === 'restore' && !fileCountOf(preview) && !preview.directories);
  let done: typeof preview;
  if (!dryRun && (stop || !idle)) {
    await confirm(`${question}?`, { yes });
    // The plan 'none' matches nothing, so a file that changed after an empty preview is never overwritten.
    done = cardIn<Kind>(await current.run(verb, type, { ...args, plan: preview?.plan ?? 'none' }));
  }
  const uncaptured = preview?.uncaptured ?? [];
  const lost = uncaptured.flatMap(({ path, lost }) => (lost ? path : []));
  const nothing = lost.length
    ? `Nothing was changed. ${describeLost(lost)}`
    : uncaptured.length
      ? 'Nothing was changed: only uncaptured paths may differ.'
      : 'Nothing needed to change.';
  printResult(done ?? { files: [], uncaptured }, () => [done ? `${done.label}.` : nothing]);
}
