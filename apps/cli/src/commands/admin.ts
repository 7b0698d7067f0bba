import type { Command } from 'commander';
import type { HistoryEntry, Membership } from '#protocol';
import { PAGE } from '#protocol/limits';
import { adoptBlobs, moveBlobs, showBlobs } from '../audit/blobs.js';
import { deleteStream, erase } from '../audit/erase.js';
import { time } from '../audit/time-options.js';
import { moveRevert, revert } from '../audit/revert.js';
import { streamPath } from '#client/rest';
import { admin, all, userPath } from '../audit/admin-api.js';
import { usageFailure } from '#local/failure';
import { repeated } from '#cli-kit/arguments';
import { confirm } from '#cli-kit/confirm';
import { printResult, table } from '#cli-kit/output';

type Item = Record<string, string | number | string[] | null>;

/** The action of a command that prints all pages of a list, with these fields under these headings. */
const listing =
  (name: string, columns: Record<string, string>) =>
  async ({ user, prefix }: { user?: string; prefix?: string }) => {
    const items = await all<Item>(name, { user, prefix });
    const rows = items.map((item) => Object.keys(columns).map((field) => String(item[field] ?? '')));
    printResult({ [name]: items }, () => (rows.length ? table(rows, Object.values(columns)) : `No ${name}.`));
  };

export function define(command: Command): void {
  const add = (name: string, summary: string) => command.command(name).description(summary);
  const addConfirmed = (name: string, summary: string) =>
    add(name, summary).option('--dry-run', 'only show what would happen').option('-y, --yes', 'don’t ask');

  add('users', 'List the users').action(listing('users', { user: 'User', createdAt: 'Made' }));
  add('user', 'List a user’s streams').argument('<user>').action(streamsOf);
  add('remove', 'Remove a user, revoke their tokens and close their sockets. Their streams stay')
    .argument('<user>')
    .option('-y, --yes', 'don’t ask')
    .action(remove);
  add('tokens', 'List the tokens')
    .option('--user <user>', 'only this user’s')
    .action(
      listing('tokens', { id: 'Id', user: 'User', scope: 'Scope', createdAt: 'Made', expiresAt: 'Expires' }),
    );
  add('revoke', 'Revoke a token, and close its sockets')
    .argument('<id>', 'from `admin tokens`')
    .action(revoke);
  add('streams', 'List the streams')
    .option('--prefix <text>', 'how their names begin, such as notes:')
    .action(listing('streams', { stream: 'Stream', creator: 'Made by', seq: 'Events', at: 'Last' }));
  add('devices', 'List the devices that are connected, to any node')
    .option('--user <user>', 'only this user’s')
    .action(listing('devices', { user: 'User', device: 'Device', node: 'Node', streams: 'Follows' }));
  add('history', 'Show a user’s undo and redo stacks')
    .argument('<stream>')
    .option('--user <user>', 'default: the admin')
    .option('--device <agent>', 'an agent of that user, such as agent:mcp')
    .option('--arg <name=value>', 'for a kind that picks a history by args (repeatable)', repeated)
    .option('--conversation <id>', 'short for --arg conversation=<id>')
    .action(history);
  addConfirmed('revert', 'Take back all that an actor or device did in a time range')
    .option('--actor <user>', 'whose work')
    .option('--device <device>', 'which device’s, such as agent:mcp')
    .requiredOption('--since <time>', 'an ISO time, or a time ago such as 1h', time('--since'))
    .option('--until <time>', 'default: now', time('--until'))
    .option('--stream <stream>', 'default: all')
    .action(revert);
  add('undo', 'Undo a bulk revert')
    .argument('<id>')
    .action((id: string) => moveRevert('undo', id));
  add('redo', 'Redo a bulk revert')
    .argument('<id>')
    .action((id: string) => moveRevert('redo', id));
  addConfirmed('erase', 'Erase a stream’s past, or a person, for good')
    .argument('[stream]')
    .option('--user <user>', 'erase this person from every stream')
    .option(
      '--text <text>',
      'also blank these whole words wherever they are in the state (repeatable)',
      repeated,
    )
    .option('--path <path>', 'also remove this record, or blank this field (repeatable)', repeated)
    .option('--clear <path>', 'also set this field to null, such as a picture (repeatable)', repeated)
    .action(erase);
  addConfirmed('delete', 'Erase a stream’s past and all its records for good')
    .argument('<stream>')
    .action(deleteStream);
  const blobs = add('blobs', 'Show where blobs’ contents are, or move them to the object store');
  blobs.command('status', { isDefault: true }).description('Count the blobs in each place').action(showBlobs);
  blobs
    .command('move')
    .description('Move blobs to TURNBACK_BLOB_URL while serving. It can be interrupted and run again')
    .action(moveBlobs);
  blobs
    .command('adopt')
    .description('Take over the objects of the database that this one was restored from')
    .option('-y, --yes', 'don’t ask')
    .action(adoptBlobs);
  add('restored', 'Record that the database was put back or replaced by other means')
    .option('-y, --yes', 'don’t ask')
    .action(restored);
  add('reopen', 'Open a stream whose erasure a restore has lost, without erasing it again')
    .argument('<stream>')
    .option('-y, --yes', 'don’t ask')
    .action(reopen);
}

async function streamsOf(user: string): Promise<void> {
  const found = await admin<{ streams: Membership[] }>('GET', userPath(user));
  const rows = found.streams.map(({ stream, role }) => [stream, role]);
  printResult(found, () => (rows.length ? table(rows, ['Stream', 'Role']) : 'No streams.'));
}

async function remove(user: string, options: { yes?: boolean }): Promise<void> {
  await admin('GET', userPath(user));
  await confirm(`Remove ${user}, and revoke all their tokens?`, options);
  printResult(await admin('DELETE', userPath(user)), () => `Removed ${user}.`);
}

async function revoke(id: string): Promise<void> {
  printResult(await admin('DELETE', `/tokens/${encodeURIComponent(id)}`), () => `Revoked ${id}.`);
}

async function history(
  stream: string,
  { user, device, conversation, arg = [] }: Item & { arg?: string[] },
): Promise<void> {
  const args = arg.map((pair) => {
    const [, name, value] = /^(\w+)=(.*)$/s.exec(pair) ?? [];
    if (!name) throw usageFailure(`--arg must be a name, “=” and a value, not '${pair}'.`);
    return [name, value] as const;
  });
  const query = { limit: PAGE.most, conversation, ...Object.fromEntries(args), user, device };
  const read = (more?: object) =>
    admin<Record<string, HistoryEntry[]>>('GET', streamPath(stream, 'history', { ...query, ...more }));
  const stacks = await read();
  for (const [stack, entries] of Object.entries(stacks)) {
    for (let page = entries; page.length === PAGE.most; entries.push(...page))
      page = (await read({ before: page.at(-1)!.seq }))[stack]!;
  }
  const rows = Object.entries(stacks).flatMap(([stack, entries]) =>
    entries.map(({ at, entry, label }) => [stack, at, entry, label]),
  );
  printResult(stacks, () =>
    rows.length ? table(rows, ['Stack', 'Time', 'Entry', 'Label']) : 'The history is empty.',
  );
}

async function reopen(stream: string, options: { yes?: boolean }): Promise<void> {
  await confirm(`Let the members of ${stream} read what was erased from it?`, options);
  printResult(await admin('POST', streamPath(stream, 'reopen')), () => `Reopened ${stream}.`);
}

async function restored(options: { yes?: boolean }): Promise<void> {
  await confirm('Sign the log as it is now, even where it differs from what was signed before?', options);
  const { at } = await admin<{ at: string }>('POST', '/restores');
  printResult({ at }, () => 'Recorded the restore, and signed the log as it is now.');
}
