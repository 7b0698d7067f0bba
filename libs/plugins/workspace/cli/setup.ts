import type { Command } from 'commander';
import { askHost } from '../host/ask.js';
import { assertAttachable } from '../host/storage/config.js';
import { listOf, REASONS } from '../kind/describe.js';
import { describeLease } from '../kind/records.js';
import { connect } from 'turnback/local/connect';
import { ensureDaemon } from 'turnback/local/daemon';
import { usageFailure } from 'turnback/local/failure';
import { homePath } from 'turnback/local/home';
import { confirm } from 'turnback/cli-kit/confirm';
import { printResult, table, printMessage } from 'turnback/cli-kit/output';
import { progress } from 'turnback/cli-kit/progress';
import { count } from 'turnback/cli-kit/text';
import { callHost, CurrentWorkspace, type Status } from './current-workspace.js';

const UNITS = ['B', 'KB', 'MB', 'GB', 'TB'];

/** `1.5 MB`, in powers of 1,024. */
export function sizeText(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}

function parseSize(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?([KMGT]?)(?:i?B)?$/i.exec(text) ?? [];
  const bytes = Math.floor(Number(amount) * 1024 ** UNITS.indexOf(`${unit.toUpperCase()}B`));
  if (Number.isSafeInteger(bytes) && bytes > 0) return bytes;
  throw usageFailure(`The quota must be a size such as 500MB or 20GB, not '${text}'.`);
}

export function defineSetup(workspace: Command): void {
  workspace
    .command('init')
    .description('Attach this folder and take the first checkpoint')
    .option('--quota <size>', 'how much room saved files may take on this machine (default: 10GB)', parseSize)
    .action(init);
  workspace
    .command('detach')
    .description('Stop recording this folder, and delete what is saved of it on this machine')
    .option('-y, --yes', 'don’t ask')
    .action(async (options: { yes?: boolean }) => {
      const { root, unsent, unconfirmed } = await callHost('status', {});
      const lost = unsent ? ` ${count(unsent, 'record')} never reached the server.` : '';
      const unsure = unconfirmed ? ' The server has not confirmed that it has everything.' : '';
      await confirm(`Detach ${root}? Its changes can no longer be undone.${lost}${unsure}`, options);
      printResult(await callHost('detach', {}), () => [`Detached ${root}. Its files are as they were.`]);
    });
  workspace
    .command('status')
    .description('Show who has the folder, and how much is saved')
    .option('--sync', 'first wait until the server has everything')
    .action(async ({ sync }: { sync?: boolean }) => {
      if (sync) await CurrentWorkspace.find();
      show(await (sync ? callHost('settle', { trees: true }) : callHost('status', {})));
    });
  workspace
    .command('quota')
    .description('Set how much room saved files may take on this machine')
    .argument('<size>', 'such as 20GB', parseSize)
    .action(async (quota: number) => show(await callHost('quota', { quota })));
  workspace
    .command('allow')
    .description(
      'Share the workspace with a user, who may then prompt its agent and change files on this machine',
    )
    .argument('<user>')
    .option('--revoke', 'take that right away')
    .action(async (user: string, { revoke }: { revoke?: boolean }) => {
      const { ID_RULE, isId } = await import('turnback/engine');
      if (!isId(user)) throw usageFailure(`A user's name must be ${ID_RULE}.`);
      await CurrentWorkspace.find();
      show(await callHost('allow', { user, allow: !revoke }));
    });
}

/** Starts the host, and gives the server and the credential that it is to use, where those are not the local ones. */
export async function linkToServer(home: string): Promise<{ url?: string; token?: string }> {
  const [server] = await Promise.all([connect(), ensureDaemon(home, 'host')]);
  return {
    url: server.localHome ? undefined : server.url,
    token: process.env.TURNBACK_TOKEN?.trim() ? server.token : undefined,
  };
}

async function init({ quota }: { quota?: number }): Promise<void> {
  const [home, cwd] = [homePath(), process.cwd()];
  assertAttachable(home, cwd);
  const link = await linkToServer(home);
  const bar = progress('Saving files');
  const made = await askHost(home, 'init', { cwd, quota, ...link }, ({ files }) => bar.update(files)).finally(
    () => bar.end(),
  );
  printResult(made, () => [
    `Attached ${made.root} as ${made.stream}: ${count(made.files, 'file')}, ${sizeText(made.bytes)}.`,
    'To record an agent, run `turnback hook install claude-code`, or the same with `codex` or `gemini`.',
  ]);
  const left = made.uncaptured.filter(({ reason }) => reason !== 'ignored');
  if (left.length)
    printMessage([
      `Uncaptured: ${listOf(
        left.map(({ path, reason }) => `${path} (${REASONS[reason]})`),
        10,
      )}`,
    ]);
}

function serverLine({ unsent, unconfirmed }: Status): string {
  const waiting = unsent ? [`${count(unsent, 'record')} to send`] : [];
  return (
    [...waiting, ...(unconfirmed ? [`not confirmed: ${unconfirmed}`] : [])].join('; ') || 'has everything'
  );
}

function show(status: Status): void {
  const { stream, root, bytes, quota, lease, allowed, trouble, warning } = status;
  printResult(status, () =>
    table([
      ['Workspace', stream],
      ['Folder', root],
      ['Lease', lease ? describeLease(lease, Date.now()) : 'free'],
      ['Saved files', `${sizeText(bytes)} of ${sizeText(quota)}`],
      ['Server', serverLine(status)],
      ...(allowed.length ? [['Also allowed', allowed.join(', ')]] : []),
      ...(trouble ? [['Not recording', trouble]] : []),
    ]),
  );
  if (warning) printMessage(warning);
}
