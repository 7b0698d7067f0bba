import type { Command } from 'commander';
import { printJson, printMessage, wantsJson } from 'turnback/cli-kit/output';
import { applyStyles, safeLines, style } from 'turnback/cli-kit/text';
import { listOf } from '../kind/describe.js';
import { targetOf, withTarget, type TargetOptions } from './changes.js';
import { callHost } from './current-workspace.js';

export function defineDiff(workspace: Command): void {
  withTarget(workspace.command('diff'))
    .description('Print what a change or a run did, as a patch for `git apply`. Default: the last turn')
    .action(diff);
}

const COLOURS = { '@': style.cyan, '+': style.green, '-': style.red };

/** One file's patch as coloured lines, without their ends. */
export function colouredLines(patch: string): string[] {
  let inHeader = true;
  return patch
    .split(/\r?\n/)
    .slice(0, -1)
    .map((line) => {
      inHeader = line.startsWith('diff --git ') || (inHeader && !line.startsWith('@@'));
      const colour = inHeader ? style.bold : COLOURS[line[0] as keyof typeof COLOURS];
      return colour?.(line) ?? line;
    });
}

export const describeOmitted = (paths: readonly string[]): string[] =>
  paths.length ? [`Left out, as secret, ignored or not saved: ${listOf(paths, 10)}`] : [];

async function diff(change: string | undefined, options: TargetOptions): Promise<void> {
  const { args } = await targetOf(change, options);
  const toRead = process.stdout.isTTY === true && !wantsJson();
  const { files, omitted } = await callHost('diff', { args, toRead });
  if (wantsJson()) return printJson({ files, omitted });
  // Anything but a terminal gets the exact bytes, or the patch wouldn't apply.
  for (const { patch } of files)
    process.stdout.write(
      toRead ? applyStyles(safeLines(`${colouredLines(patch).join('\n')}\n`), process.stdout) : patch,
    );
  printMessage(files.length || omitted.length ? describeOmitted(omitted) : 'No differences.');
}
