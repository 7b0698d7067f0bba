/** The responses of the admin routes: their types, and their description in OpenAPI. */
import { z } from 'zod';
import { flag, string } from '#protocol/checks';
import { named } from '../http/route.js';
import { Memberships, Patch, Skips } from '../streams/schemas.js';

const number = z.number();
const strings = z.array(string);

/** A page: a list called `name`, and a cursor. */
export const paged = (name: string, item: z.ZodType) =>
  z.object({ [name]: z.array(item), cursor: string.nullable().describe('Asks for the next page') });

export const User = named('User', {
  user: string,
  createdAt: string.optional().describe('Absent for a user of an identity provider'),
  streams: Memberships.shape.streams.optional().describe('Only when one user is asked for'),
});

export const TokenInfo = named('TokenInfo', {
  id: string,
  user: string,
  scope: string,
  createdAt: string,
  expiresAt: string.nullable(),
});

export const StreamInfo = named('StreamInfo', {
  stream: string,
  seq: number,
  hash: string,
  baseline: number.describe('The seq of its latest erasure, or 0'),
  erased: number.describe('The same, once that erasure has removed all the bodies that it covers'),
  at: string.describe('The time of its last event'),
  creator: string,
});

export type Device = z.infer<typeof Device>;
export const Device = named('Device', {
  id: string,
  node: string,
  user: string,
  device: string.nullable(),
  credential: string,
  streams: strings,
});

export const ManifestInfo = named('ManifestInfo', { id: string.describe('Its time, without punctuation') });

export const SignedManifest = named('SignedManifest', {
  at: string,
  key: string,
  heads: z.looseObject({}).describe('[seq, hash] by stream'),
  refused: strings.optional().describe('Streams that no longer extend their signed head'),
  signature: string,
});

export const Verification = named('Verification', {
  status: z.enum(['verified', 'consistent', 'failed']),
  streams: number,
  events: number,
  erased: z.array(z.object({ stream: string, from: number, to: number })),
  trusted: z.record(string, number).describe('Counts, by name, of what the verifier had to take on trust'),
  clockJumps: z.array(z.object({ stream: string, seq: number, from: string, to: string })),
  fault: z.object({ stream: string, seq: number, cause: string }).partial().optional(),
});

export type RevertedStream = z.infer<typeof RevertedStream>;
const RevertedStream = named('RevertedStream', {
  stream: string,
  events: number.optional().describe('How many undoable events matched'),
  permanent: number.optional().describe('How many matched that can’t be undone'),
  outcome: z.enum(['applied', 'partial', 'failed', 'nothing', 'refused']),
  seq: number.optional().describe('Of the event that it made'),
  writes: Patch,
  skipped: Skips,
  code: string.optional(),
  detail: string.optional(),
});

export type Reverted = z.infer<typeof Reverted>;
export const Reverted = named('Reverted', {
  id: string.optional().describe('Its entry in each stream'),
  dryRun: flag,
  streams: z.array(RevertedStream),
});

export type Erased = z.infer<typeof Erased>;
export const Erased = named('Erased', {
  stream: string,
  seq: number.describe('Of the erasure’s event'),
  erased: number.describe('How many events are now without a body'),
  scrubbed: strings.describe('The records that the baseline changes or drops'),
  changes: z
    .array(z.object({ path: string, before: z.unknown(), after: z.unknown().optional() }))
    .describe('Values are cut if long. A dropped record has no after'),
  blobs: z.object({
    kept: number,
    removed: number,
    largestRemoved: z.array(z.object({ hash: string, size: number })).describe('Up to 1,000'),
  }),
  unreached: strings.describe('What the erasure can’t reach, in words'),
  dryRun: flag,
});

export type ErasedPerson = z.infer<typeof ErasedPerson>;
export const ErasedPerson = named('ErasedPerson', {
  user: string,
  pseudonym: string.optional().describe('What stands for their name. Absent in a preview'),
  tokens: number.describe('How many are revoked'),
  devices: number.describe('How many of their own devices lose their names'),
  streams: z.array(
    z.object({
      stream: string,
      emptied: flag.describe('Whether it was theirs alone'),
      erased: number.describe('How many events lose their bodies'),
      dropped: number.describe('How many records go'),
      scrubbed: number.describe('How many records are blanked or get the pseudonym'),
      blobs: number.describe('How many blobs go'),
      successor: string.optional().describe('The member who becomes its owner'),
    }),
  ),
  unreached: strings.describe('What the erasure can’t reach, in words'),
  dryRun: flag,
});

export const TitledRecords = named('TitledRecords', {
  records: z.array(z.object({ stream: string, path: string, id: string, title: string })),
  more: flag.describe('Whether other records have had such a title too'),
});

export const Suggestions = named('Suggestions', { suggestions: strings });

export const ExportLink = named('ExportLink', {
  path: string.describe('Below the server’s address. It works once'),
  expiresAt: string,
});

export const Reopened = named('Reopened', { stream: string });

export const CheckResult = named('Checkup', { stream: string, problems: strings });
