import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Command } from 'commander';
import { askHost } from '../host/ask.js';
import { assertAttachable, liesIn, lineage, resolved } from '../host/storage/config.js';
import { resumeReportOf, type ResumeReport } from '../kind/live.js';
import { Failure, usageFailure } from 'turnback/local/failure';
import { homePath } from 'turnback/local/home';
import { repeated } from 'turnback/cli-kit/arguments';
import { printResult, table, printMessage } from 'turnback/cli-kit/output';
import { completeId } from '../kind/ids.js';
import { callHost, cardIn, CurrentWorkspace } from './current-workspace.js';
import { linkToServer } from './setup.js';

/** The values of variables of this shell. */
export function variables(names: readonly string[], flag: string): Record<string, string> {
  const entries = names.map((name) => {
    // What follows an `=` may be the secret itself, so it is not repeated.
    if (!/^[A-Za-z_]\w*$/.test(name))
      throw usageFailure(`${flag} takes the name of a variable, without its value.`);
    if (name.startsWith('TURNBACK_'))
      throw usageFailure(`${name} is Turnback’s own, and is never passed on.`);
    const value = process.env[name];
    if (value === undefined) throw usageFailure(`The variable ${name} is not set in this shell.`);
    return [name, value] as const;
  });
  return Object.fromEntries(entries);
}

export function defineBackground(workspace: Command): void {
  workspace
    .command('run')
    .description('Start a command in the background, under the host’s eye')
    .argument('<command...>', 'the program and its arguments, after --')
    .option('--app', 'start it again whenever the host starts')
    .option('--secret <name>', 'a variable whose value is never saved or sent', repeated)
    .action(async (argv: string[], { app = false, secret = [] }: { app?: boolean; secret?: string[] }) => {
      const secrets = Object.keys(variables(secret, '--secret'));
      const started = await callHost('run', { argv, env: process.env, app, secrets });
      printResult(started, () => [
        `Started ${started.id} (pid ${started.pid}).`,
        `Its output: turnback workspace output ${started.id}`,
      ]);
    });
  workspace.command('ps').description('List the background commands').action(list);
  workspace
    .command('output')
    .description('Show what a background command has printed')
    .argument('<id>')
    .action(output);
  workspace
    .command('kill')
    .description('End a background command and all that it started')
    .argument('<id>')
    .action(async (typed: string) => {
      const current = await CurrentWorkspace.find();
      const id = completeId(typed, Object.keys((await current.state()).background));
      await current.run('kill', 'background.stop', { id });
      printResult({ id }, () => [`${id} is not running now.`]);
    });
  workspace
    .command('pause')
    .description('Freeze the background commands, and take a checkpoint')
    .action(async () => {
      const { events } = await (await CurrentWorkspace.find()).run('checkpoint', 'workspace.pause', {});
      printResult(
        { paused: true, checkpoint: events[0]?.command },
        () => 'Paused. `turnback workspace resume` goes on.',
      );
    });
  workspace
    .command('resume')
    .description('Thaw the background commands, and say what came back')
    .action(async () => {
      const card = cardIn(await (await CurrentWorkspace.find()).run('resume', 'workspace.resume', {}));
      if (card?.kind === 'resume') showResumeReport({ label: card.label, ...resumeReportOf(card) });
      else printResult({ paused: false }, () => 'This workspace is not paused.');
    });
  workspace
    .command('clone')
    .description('Move a workspace to this machine, from what the server holds')
    .argument('<stream>', 'such as workspace:shop-3f9c2a71b0de')
    .argument('<dir>', 'a new or empty folder')
    .action(clone);
}

async function list(): Promise<void> {
  const listed = await callHost('background', {});
  const rows = listed.commands.map(({ id, status, exitCode, app, command }) => [
    id,
    status + (exitCode === undefined ? '' : ` (${exitCode})`),
    app ? 'app' : '',
    command,
  ]);
  printResult(listed, () =>
    rows.length ? table(rows, ['Id', 'Status', '', 'Command']) : 'No background commands.',
  );
}

async function output(typed: string): Promise<void> {
  const { commands } = await callHost('background', {});
  const id = completeId(
    typed,
    commands.map((command) => command.id),
  );
  const { log } = commands.find((command) => command.id === id) ?? {};
  if (!log)
    throw new Failure(`There is no background command “${id}”.`, {
      code: 'not_found',
      hint: '`turnback workspace ps` lists them.',
    });
  const text = [`${log}.old`, log]
    .map((file) => (existsSync(file) ? readFileSync(file, 'utf8') : ''))
    .join('');
  printResult({ output: text }, () => (text ? text.replace(/\n$/, '') : []));
}

function showResumeReport(report: ResumeReport & { label: string }): void {
  printResult(report, () => [report.label]);
  printMessage([
    ...report.stopped.map((command) => `  stopped on resume: ${command}`),
    ...(report.how === 'kept' ? [] : report.unsavedPaths.map((path) => `  not saved: ${path}`)),
  ]);
}

async function clone(name: string, dir: string): Promise<void> {
  const stream = name.replace(/^(workspace:)?/, 'workspace:');
  if (!/^workspace:(?!\.+$)[\w.-]{1,128}$/.test(stream))
    throw usageFailure(`'${name}' is not the name of a workspace.`);
  const home = homePath();
  const given = resolve(dir);
  const existed = existsSync(given);
  if (existed && (!statSync(given).isDirectory() || readdirSync(given).length))
    throw new Failure(`${dir} is not an empty folder, so nothing was cloned.`, { code: 'conflict' });
  assertAttachable(home, existed ? resolved(given) : join(resolved(dirname(given)), basename(given)));
  const link = await linkToServer(home);
  const made = mkdirSync(given, { recursive: true });
  try {
    showResumeReport(await askHost(home, 'clone', { cwd: resolved(given), stream, ...link }));
  } catch (error) {
    for (const folder of lineage(given))
      if (made && liesIn(folder, made) && !readdirSync(folder).length) rmdirSync(folder);
    throw error;
  }
}
