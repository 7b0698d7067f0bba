/** Describes, for the admin, the data that an erasure can't remove. */
import { WholeWords, type Person, type Scrubbed } from '#audit';
import { kindNameOf } from '#protocol';
import type { Options } from '../options.js';
import { isNamedAfter } from '../plugins/homes.js';
import { pluginOf, type Plugin } from '../plugins/plugin.js';
import type { ErasedPerson } from './responses.js';

/** What a person's erasure does to one stream. */
export interface StreamOutcome {
  readonly summary: ErasedPerson['streams'][number];
  /** The records in which their name stays. */
  readonly stillNamed?: readonly string[];
  readonly authorsUnknown?: boolean;
}

const EVERYWHERE = [
  'Other streams, earlier backups and exports, and each device until it next connects.',
  'Each event’s envelope: times, types, command ids, the hashes of blobs, and the names of streams, users and devices.',
];

const EXAMPLES = 10;

function positions(what: string, paths: readonly string[]): string[] {
  const more = paths.length > EXAMPLES ? ` and ${paths.length - EXAMPLES} more` : '';
  return paths.length ? [`${what}: ${paths.slice(0, EXAMPLES).join(', ')}${more}`] : [];
}

export function unreached(
  plugin: Plugin | undefined,
  { inWords, inUsers }: Pick<Scrubbed, 'inWords' | 'inUsers'>,
  keptBlobs: number,
): string[] {
  const blobs = `Files that kept records hold (${keptBlobs} ${keptBlobs === 1 ? 'blob' : 'blobs'}). Their contents are not searched.`;
  return [
    ...positions('The text as part of a longer word', inWords),
    ...positions('The text as a user’s name', inUsers),
    ...(keptBlobs ? [blobs] : []),
    ...(plugin?.beyondErasure ? [plugin.beyondErasure] : []),
    ...EVERYWHERE,
  ];
}

export function unreachedOfPerson(
  { plugins, jwt, authenticate }: Options,
  { user, nameStays }: Person,
  outcomes: readonly StreamOutcome[],
  unread: readonly string[],
): string[] {
  const streams = (pick: (outcome: StreamOutcome) => boolean | undefined) =>
    outcomes.filter(pick).map(({ summary }) => summary.stream);
  const name = new WholeWords([user]);
  const named = outcomes.flatMap(({ summary, stillNamed = [] }) =>
    stillNamed.map((path) => `${summary.stream} ${path}`),
  );
  return [
    ...positions('Their name in a field that its kind doesn’t list, or in someone else’s text', named),
    ...(nameStays ? ['Their name in envelopes, since it is also the name of a shared history.'] : []),
    ...positions('Streams whose kind this server lacks', unread),
    ...positions(
      'Their text from before an erasure that kept no authors',
      streams((each) => each.authorsUnknown),
    ),
    ...positions(
      'The names of streams, which have or hash theirs',
      streams(({ summary: { stream } }) => name.blank(stream) !== stream || isNamedAfter(stream, user)),
    ),
    ...new Set(
      outcomes.flatMap(
        ({ summary: { stream } }) => pluginOf(plugins, kindNameOf(stream))?.beyondErasure ?? [],
      ),
    ),
    ...(jwt || authenticate
      ? ['Their account where they sign in. If it stays, their next sign-in makes a new user.']
      : []),
    'What they wrote in fields that a kind doesn’t list as personal, and the files that kept records hold.',
    'Each event’s envelope: times, types, command ids and the hashes of blobs.',
    'Earlier backups and exports, and each device until it next connects.',
  ];
}
