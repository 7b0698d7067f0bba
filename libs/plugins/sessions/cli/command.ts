import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import type { Command } from 'commander';
import { errorText, Failure, usageFailure } from 'turnback/local/failure';
import { duration, integer } from 'turnback/cli-kit/arguments';
import { confirm } from 'turnback/cli-kit/confirm';
import { printMessage, printResult, setJsonOutput } from 'turnback/cli-kit/output';
import { doubtAbout, lockOutReason } from '../sharing.js';
import { act } from './act.js';
import { listHistory, listProjects, listSessions, VIEWS } from './list.js';
import { namesIn, type Names } from './names.js';
import { OpenSpace, type SpaceOptions } from './space.js';

type Options<T> = SpaceOptions & Partial<T>;

const ON_SELECTION = {
  archive: 'Put sessions away; a live one ends',
  unarchive: 'Bring archived sessions back',
  close: 'Close sessions; a live one ends',
  reopen: 'Reopen closed sessions',
  pause: 'Pause sessions',
  unpause: 'Take sessions out of pause, without starting them',
  unsnooze: 'Wake snoozed sessions now',
  bookmark: 'Bookmark sessions',
  unbookmark: 'Remove their bookmarks',
  pin: 'Keep sessions at the top (not undoable)',
  unpin: 'Unpin sessions (not undoable)',
};

const ON_ONE = {
  stop: 'End a live session (not undoable)',
  restart: 'Start a session afresh (not undoable)',
};

function add(parent: Command, usage: string, summary: string): Command {
  return parent
    .command(usage)
    .description(summary)
    .option('--space <name>', 'the space to act in (default: your own)');
}

/** A plain `undo` or `redo` may be bound to a key, so it doesn't wait for the parser to load. */
export async function shortcut([verb, ...rest]: string[]): Promise<boolean> {
  if ((verb !== 'undo' && verb !== 'redo') || rest.some((arg) => arg !== '--json')) return false;
  setJsonOutput(rest.length > 0);
  await act({}, `history.${verb}`, () => ({}));
  return true;
}

/** Every subcommand of `turnback session`. */
export function define(parent: Command): void {
  parent.addHelpText('after', '\nName a session or a project by its id or its whole title.');
  const list = add(parent, 'list', 'List the sessions that are not archived, closed or snoozed').alias('ls');
  for (const view of Object.keys(VIEWS)) list.option(`--${view}`, `list ${view} sessions instead`);
  list
    .option('--project <project>', 'only in this project')
    .option('--search <text>', 'only with this in the title');
  list.action(listSessions);
  defineRows(parent);
  defineLifecycle(parent);
  defineProjects(parent.command('project').description('List, make, rename and delete projects'));
  defineHistory(parent);

  add(parent, 'share <user> <role>', 'Make a user an owner, editor or viewer of the space, or none').action(
    share,
  );
  add(
    parent,
    'run <type> [json]',
    'Run any command of the space, such as items.write or preferences.set',
  ).action((type: string, json: string | undefined, options: SpaceOptions) => {
    const args = parseArgs(json ?? '{}');
    return act(options, type, () => args);
  });
}

async function share(user: string, role: string, options: SpaceOptions): Promise<void> {
  const space = await OpenSpace.open(options);
  if (role !== 'owner' && user === (await space.rest.me()).user) {
    const reason = await lockOutReason(space.rest, (await space.state()).members, user);
    if (reason) throw new Failure(reason, { code: 'conflict' });
  }
  await act(space, 'member.set', () => ({ user, role: role === 'none' ? null : role }));
  const doubt = role !== 'none' && (await doubtAbout(space.rest, user));
  if (doubt) printMessage(doubt);
}

function defineRows(parent: Command): void {
  add(parent, 'new <title>', 'Make a session and print its id')
    .option('--project <project>', 'the project to put it in')
    .option('--id <id>', 'its id (default: a random one)')
    .action((title: string, options: Options<{ project: string; id: string }>) =>
      create(options, 'session.create', ({ project }) => ({
        title,
        projectId: options.project === undefined ? undefined : project(options.project),
      })),
    );
  add(parent, 'rename <session> <title>', 'Give a session another title').action(
    (name: string, title: string, options: SpaceOptions) =>
      act(options, 'session.rename', ({ session }) => ({ id: session(name), title })),
  );
  for (const [verb, summary] of Object.entries(ON_SELECTION)) {
    add(parent, `${verb} <sessions...>`, summary).action((names: string[], options: SpaceOptions) =>
      act(options, `session.${verb}`, ({ session }) => ({ ids: names.map(session) })),
    );
  }
  add(parent, 'snooze <sessions...>', 'Hide sessions until later')
    .option('--for <time>', 'a length of time, such as 30m or 2d', duration('--for'))
    .option('--until <time>', 'an ISO time with an offset')
    .action((names: string[], options: Options<{ for: number; until: string }>) => {
      if (!options.for === !options.until) throw usageFailure('Give either --for or --until.');
      const until = options.until ?? new Date(Date.now() + options.for! * 1000).toJSON();
      return act(options, 'session.snooze', ({ session }) => ({ ids: names.map(session), until }));
    });
  add(parent, 'move <sessions...>', 'Move sessions to a project, or above another session')
    .option('--to <project>', 'the project; they go to its end')
    .option('--before <session>', 'the session to put them above')
    .option('--no-project', 'take them out of any project')
    .action(move);
}

async function move(names: string[], options: Options<{ to: string; before: string; project: boolean }>) {
  const { to, before, project: keepsProject } = options;
  if (keepsProject ? (to ?? before) === undefined : to !== undefined) {
    throw usageFailure('Say where to: one of --to and --no-project, or --before.');
  }
  const space = await OpenSpace.open(options);
  const state = await space.state();
  const { session, project } = namesIn(state);
  const anchor = before === undefined ? undefined : session(before);
  const projectId = to !== undefined ? project(to) : keepsProject ? state.sessions[anchor!]!.projectId : null;
  await act(space, 'session.move', () => ({ ids: names.map(session), projectId, before: anchor }));
}

function defineLifecycle(parent: Command): void {
  for (const [verb, summary] of Object.entries(ON_ONE)) {
    add(parent, `${verb} <session>`, summary).action((name: string, options: SpaceOptions) =>
      act(options, `session.${verb}`, ({ session }) => ({ id: session(name) })),
    );
  }
  add(parent, 'message <session> [text]', 'Send a message; it starts a session that is not live')
    .option('--attach <files...>', 'files to send with it')
    .action(async (name: string, text: string | undefined, options: Options<{ attach: string[] }>) => {
      const space = await OpenSpace.open(options);
      const attachments: object[] = [];
      for (const path of options.attach ?? []) {
        const bytes = await readFile(path).catch((error: unknown) => {
          throw new Failure(`Can't attach ${path}: ${errorText(error)}`);
        });
        const blob = await space.rest.upload(space.stream, bytes);
        attachments.push({ blob, name: basename(path), size: bytes.length });
      }
      await act(space, 'session.message', ({ session }) => ({
        id: session(name),
        text: text ?? '',
        attachments,
      }));
    });
  add(parent, 'report <session> <status>', 'Say that its agent is running, or has ended').action(
    (name: string, status: string, options: SpaceOptions) =>
      act(options, 'session.report', ({ session }) => ({ id: session(name), status })),
  );
}

function defineProjects(parent: Command): void {
  add(parent, 'list', 'List the projects').action(listProjects);
  add(parent, 'new <name>', 'Make a project and print its id')
    .option('--id <id>', 'its id (default: a random one)')
    .action((name: string, options: Options<{ id: string }>) =>
      create(options, 'project.create', () => ({ name })),
    );
  add(parent, 'rename <project> <name>', 'Give a project another name').action(
    (old: string, name: string, options: SpaceOptions) =>
      act(options, 'project.rename', ({ project }) => ({ id: project(old), name })),
  );
  add(parent, 'delete <project>', 'Delete a project for good; its sessions stay')
    .option('-y, --yes', "don't ask")
    .action(async (name: string, options: Options<{ yes: boolean }>) => {
      await confirm(`Delete the project “${name}”? This can't be undone.`, options);
      await act(options, 'project.delete', ({ project }) => ({ id: project(name), confirm: true }));
    });
}

function defineHistory(parent: Command): void {
  const summaries = { undo: 'Undo your last action, from any device', redo: 'Redo what you last undid' };
  for (const [direction, summary] of Object.entries(summaries)) {
    add(parent, direction, summary)
      .option('--steps <n>', 'how many actions (default: 1)', integer('--steps', 1))
      .option('--entry <entry>', 'one entry from `turnback session history`')
      .action(({ steps, entry, ...options }: Options<{ steps: number; entry: string }>) => {
        if (steps && entry !== undefined) throw usageFailure('Give --steps or --entry, not both.');
        return act(options, `history.${direction}`, () => ({ steps, entry }));
      });
  }
  add(parent, 'history', 'List what you can undo and redo').action(listHistory);
  add(parent, 'revert', "Take back any past event, anyone's, as a new action")
    .argument('<seq>', 'the event, from `turnback watch --after 0`', integer('<seq>', 1))
    .option('--force', 'overwrite values that have changed since')
    .action((seq: number, options: Options<{ force: boolean }>) =>
      act(options, 'history.revert', () => ({ seq, force: options.force })),
    );
}

/** Prints only the new id, so that a script can keep it. */
async function create(options: Options<{ id: string }>, type: string, fieldsOf: (names: Names) => object) {
  const { id = crypto.randomUUID().slice(-10) } = options;
  const answer = await (await OpenSpace.open(options)).run(type, (names) => ({ id, ...fieldsOf(names) }));
  printResult({ ...answer, id, command: answer.id }, () => [id]);
}

function parseArgs(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    throw usageFailure(`The args are not JSON: ${(error as Error).message}`);
  }
}
