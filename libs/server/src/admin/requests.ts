/** The bodies and queries of the admin routes. */
import { z } from 'zod';
import { SUGGESTED, type EventFilter } from '#audit';
import { isPath } from '#engine';
import { STREAM_RULE, TurnbackError, isStreamName } from '#protocol';
import { flag, id, oneOf, pointer, streamName, string, stringsThat, text, time } from '#protocol/checks';
import { utcOf } from '#protocol/time';
import { flagParam, limitParam, wholeParam } from '../http/query.js';
import { named } from '../http/route.js';
import { EventsQuery, HistoryQuery, StateQuery } from '../streams/schemas.js';

const checked = flagParam.describe(
  'Check the answer against the signed chain, and refuse with a conflict if it was changed',
);
const dryRun = flag.optional().describe('Only say what would happen');
const pointers = stringsThat(isPath, 'JSON Pointers').optional();

/** An unescaped “+” in a query arrives as a space. */
const bound = string
  .overwrite((text) => text.replace(' ', '+'))
  .pipe(time)
  .transform(utcOf)
  .optional()
  .describe('An ISO time, included');

export const PageQuery = z.object({
  cursor: string.optional().describe('The cursor of the previous page'),
  limit: limitParam,
});

export const UserPageQuery = PageQuery.extend({ user: id.optional().describe('Only this user’s') });

export const StreamsQuery = PageQuery.extend({
  prefix: string.optional().describe('How their names begin, such as a kind’s name and a colon'),
  checked,
});

export const CheckedStateQuery = StateQuery.extend({ checked });

export const CheckedEventsQuery = EventsQuery.extend({ checked });

/** Any other parameter goes to the kind's `history.scope`. */
export const UserHistoryQuery = z.looseObject({
  user: id.optional().describe('Whose history, where each user has their own. Default: the admin’s'),
  device: id.optional().describe('An agent of that user, such as agent:mcp'),
  ...HistoryQuery.shape,
});

const filter = {
  stream: streamName.optional().describe('Only this stream'),
  actor: id.optional().describe('A user, admin or system'),
  device: id.optional().describe('Such as laptop or agent:mcp'),
  since: bound,
  until: bound,
};

/** The filter among a request's fields. */
export function filterOf({ stream, actor, device, since, until }: EventFilter): EventFilter {
  if (since && until && since > until) throw new TurnbackError('invalid', 'since is after until');
  return { stream, actor, device, since, until };
}

const words = text(200);

export const SearchQuery = z.object({
  q: words.optional().describe('Words in its label, or in the id or title of a record that it wrote'),
  ...filter,
  type: id.optional().describe('Such as member.set'),
  kind: oneOf(['do', 'undo', 'redo']).optional(),
  outcome: oneOf(['applied', 'partial', 'failed']).optional().describe('Of an undo, redo or revert'),
  target: wholeParam(1).describe('With stream: the seq whose inverse they applied'),
  record: pointer.optional().describe('With stream: a record that they wrote or skipped, such as /items/a'),
  checked,
  order: oneOf(['oldest', 'newest']).optional().describe('Default oldest'),
  ...PageQuery.shape,
});

export const RecordsQuery = z.object({
  q: words.describe('Words in their titles'),
  stream: filter.stream,
  checked,
});

export const SuggestionsQuery = z.object({
  field: oneOf(SUGGESTED),
  q: words.optional().describe('What they hold'),
  stream: filter.stream,
  limit: limitParam,
});

export const RevertRequest = named('RevertRequest', { ...filter, dryRun });

export type EraseRequest = z.infer<typeof EraseRequest>;
export const EraseRequest = named('EraseRequest', {
  paths: pointers.describe('Records to remove from the state, or fields to blank'),
  clear: pointers.describe('Fields to set to null'),
  texts: stringsThat((text) => typeof text === 'string' && text.trim() !== '', 'texts that are not blank')
    .optional()
    .describe('Text to blank wherever it is in the state as whole words'),
  dryRun,
});

export const DryRunRequest = named('DryRunRequest', { dryRun });

export const StreamsRequest = named('StreamsRequest', {
  streams: stringsThat(isStreamName, `streams, each ${STREAM_RULE}`).optional().describe('Default: all'),
});

export const NewUser = named('NewUser', { user: id });
