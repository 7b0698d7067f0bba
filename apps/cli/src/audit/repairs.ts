/** Bulk revert and erasure. Both show what they would do, and ask once. */
import type { EventFilter } from '#audit/inquiry';
import { describeSkips, type Direction, type Skip } from '#engine';
import { usageFailure } from '#local/failure';
import { confirm } from '../terminal/confirm.js';
import { result, table, tell, wantsJson } from '../terminal/output.js';
import { count } from '../terminal/text.js';
import { admin, ofStream } from './server.js';

interface Caution {
  dryRun?: boolean;
  yes?: boolean;
}

interface Reverted {
  id?: string;
  streams: {
    stream: string;
    events?: number;
    permanent?: number;
    outcome: string;
    writes: unknown[];
    skipped: Skip[];
    detail?: string;
  }[];
}

function describe({ streams }: Reverted): string[] {
  if (!streams.length) return ['No events match.'];
  const rows = streams.map(({ stream, events = '', permanent, outcome, writes, skipped, detail }) => {
    const left = [
      detail,
      describeSkips(skipped),
      permanent && `${count(permanent, 'event')} that can't be undone`,
    ];
    return [stream, events, writes.length, outcome, left.filter(Boolean).join('; ')];
  });
  return table(rows, ['Stream', 'Events', 'Writes', 'Outcome', 'Left as it is']);
}

function report(reverted: Reverted): void {
  result(reverted, () => describe(reverted));
  if (reverted.streams.some(({ outcome }) => outcome === 'refused' || outcome === 'failed'))
    process.exitCode = 1;
}

export async function revert({
  actor,
  device,
  stream,
  since,
  until,
  dryRun,
  yes,
}: EventFilter & Caution): Promise<void> {
  if (!actor && !device) throw usageFailure('Name whose work to take back, with --actor or --device.');
  // What is done while the question waits is not part of the answer.
  const filter = {
    actor,
    device,
    stream,
    since,
    until: until ?? (yes ? undefined : new Date().toISOString()),
  };
  if (dryRun || !yes) {
    const preview = await admin<Reverted>('POST', 'reverts', { ...filter, dryRun: true });
    if (dryRun || !preview.streams.some(({ writes }) => writes.length))
      return result(preview, () => describe(preview));
    tell(describe(preview));
    await confirm('Revert these?', { yes });
  }
  const reverted = await admin<Reverted>('POST', 'reverts', filter);
  report(reverted);
  if (!wantsJson() && reverted.streams.some(({ writes }) => writes.length))
    tell(`To take this back: turnback admin undo ${reverted.id}`);
}

export async function moveRevert(direction: Direction, id: string): Promise<void> {
  report(await admin<Reverted>('POST', `reverts/${encodeURIComponent(id)}/${direction}`));
}

export async function erase(
  stream: string,
  { path, text, dryRun, yes }: { path?: string[]; text?: string[] } & Caution,
): Promise<void> {
  const send = (dryRun: boolean) =>
    admin<{ erased: number; scrubbed: string[] }>('POST', ofStream(stream, 'erase'), {
      paths: path,
      texts: text,
      dryRun,
    });
  const preview = await send(true);
  const lines = (verb: string, { erased, scrubbed }: typeof preview) => [
    `${verb} ${count(erased, 'event')} of ${stream} with all its undo history, and ${count(scrubbed.length, 'record')} of its state.`,
    ...scrubbed.map((each) => `  ${each}`),
  ];
  if (dryRun) return result(preview, () => lines('This would erase', preview));
  if (!yes) tell(lines('This will erase', preview));
  await confirm('It can’t be undone. Erase?', { yes });
  const erased = await send(false);
  result(erased, () => lines('Erased', erased));
}
