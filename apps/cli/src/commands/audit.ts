import type { Command } from 'commander';
import { usageFailure } from '#local/failure';
import { integer } from '#cli-kit/arguments';
import { point, time } from '../audit/time-options.js';

/** An action whose code is loaded only if it runs, so the offline commands load nothing of the server's. */
function lazily<Name extends string>(
  load: () => Promise<Record<NoInfer<Name>, (...args: never[]) => Promise<void>>>,
  name: Name,
) {
  return async (...args: unknown[]) => (await load())[name](...(args as never[]));
}

const queries = () => import('../audit/queries.js');
const maintenance = () => import('../audit/maintenance.js');

const oneOf = (name: string, values: string[]) => (text: string) => {
  if (values.includes(text)) return text;
  throw usageFailure(`${name} must be one of ${values.join(', ')}, not '${text}'.`);
};

export function define(audit: Command): void {
  const reading = (name: string, summary: string) =>
    audit
      .command(name)
      .description(summary)
      .argument('[file]', 'an export (default: ask the server)')
      .option('--key <public>', 'the key that must have signed the export, or a file that holds it');
  const ofStream = (name: string, summary: string) =>
    reading(name, summary).requiredOption('--stream <stream>', 'such as notes:team');

  audit
    .command('export')
    .description('Save the log, with a signed manifest, as JSON Lines')
    .argument('[stream...]', 'default: all')
    .requiredOption('-o, --out <file>', 'where to save it')
    .action(lazily(() => import('../audit/export.js'), 'exportStreams'));
  audit
    .command('verify')
    .description(
      'Check an export offline. Exits 0; 1 if it is bad; 3 if the key is unknown or ranges were erased',
    )
    .argument('<file>', 'an export')
    .option(
      '--key <public>',
      'the server’s public key, or a file that holds it (default: this home folder’s)',
    )
    .option('--manifest <earlier>', 'an earlier manifest or export, which the log must extend')
    .action(lazily(() => import('../audit/verify.js'), 'verifyFile'));
  ofStream('replay', 'Show a stream as it was')
    .option('--at <seq|time>', 'default: its end', point('--at'))
    .action(lazily(queries, 'showState'));
  ofStream('diff', 'Show what changed between two points')
    .requiredOption('--from <seq|time>', 'the first point', point('--from'))
    .option('--to <seq|time>', 'the second (default: the end)', point('--to'))
    .action(lazily(queries, 'showDiff'));
  ofStream('blame', 'Show who wrote a record or field, newest first')
    .requiredOption('--path <path>', 'such as /pages/p1/title')
    .action(lazily(queries, 'showBlame'));
  reading('log', 'List events, oldest first')
    .option('--search <words>', 'in the label, or in the id or title of a record that it wrote')
    .option('--stream <stream>', 'only this stream’s')
    .option('--record <path>', 'with --stream: only this record’s, such as /pages/p1')
    .option('--actor <user>', 'only this user’s')
    .option('--device <device>', 'only this device’s, such as agent:mcp')
    .option('--type <type>', 'such as member.set')
    .option('--kind <kind>', 'do, undo or redo', oneOf('--kind', ['do', 'undo', 'redo']))
    .option(
      '--outcome <outcome>',
      'applied, partial or failed',
      oneOf('--outcome', ['applied', 'partial', 'failed']),
    )
    .option('--since <time>', 'an ISO time, or a time ago such as 2h', time('--since'))
    .option('--until <time>', 'the same', time('--until'))
    .option('--limit <n>', 'at most this many', integer('--limit', 1), 10_000)
    .action(lazily(queries, 'showLog'));
  audit
    .command('records')
    .description('Find records by words in a title that they have had')
    .argument('<words>')
    .option('--stream <stream>', 'only this stream’s')
    .action(lazily(queries, 'showRecords'));
  audit
    .command('open')
    .description('Print a single-use link to the audit screen')
    .action(lazily(maintenance, 'open'));
  audit
    .command('key')
    .description('Print the public key that signs exports')
    .action(lazily(maintenance, 'key'));
  audit
    .command('check')
    .description('Compare snapshots and projections with the log')
    .argument('[stream...]', 'default: all')
    .action(lazily(maintenance, 'check'));
  audit
    .command('rebuild')
    .description('Make snapshots and projections again from the log')
    .argument('[stream...]', 'default: all')
    .action(lazily(maintenance, 'rebuild'));
}
