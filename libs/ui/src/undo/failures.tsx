/** Reports the undos and redos that skipped records, and forces them when the user asks. */
import { newId, type Stream } from '#client';
import { keysOf, type Direction, type Fact, type Kind, type RawState, type Skip } from '#engine/public';
import { kindNameOf, type TurnbackError } from '#protocol';
import { me, rest } from '../account/account.js';
import { toast } from '../controls/index.js';
import { failedMove, failedMoves, forget, keep, type FailedMove } from './failed-moves.js';
import { planForce, snapshot } from './force-plan.js';
import { labelOf } from './label.js';

const MAX_NAMED = 4;

const SKIP_REASONS: Record<Skip['reason'], string> = {
  changed: 'was changed since',
  gone: 'no longer exists',
  invalid: 'can’t go back: that would break a rule',
  forbidden: 'is no longer yours to change',
};

const open = (stream: string) => me().client.open(stream) as Stream<Kind>;

/** A record's title or name, or else its id, in quotes. */
export function recordName(stream: Stream<Kind>, path: string): string {
  const [collection = '', id = ''] = keysOf(path);
  const { title, name } = (stream.state as RawState | undefined)?.[collection]?.[id] ?? {};
  const text = [title, name, id].find((each) => typeof each === 'string')!;
  return `“${text.length > 40 ? `${text.slice(0, 40).toWellFormed()}…` : text}”`;
}

function reasonsFor(stream: Stream<Kind>, skipped: readonly Skip[]): string[] {
  const invalid = me()
    .plugins.map(({ invalidSkips }) => invalidSkips?.[kindNameOf(stream.name)])
    .find(Boolean);
  const named = skipped
    .slice(0, MAX_NAMED)
    .map(
      ({ path, reason }) =>
        `${path ? recordName(stream, path) : 'A hidden record'} ${(reason === 'invalid' && invalid) || SKIP_REASONS[reason]}`,
    );
  const more = skipped.length - MAX_NAMED;
  return more > 0 ? [...named, `and ${more.toLocaleString('en')} more`] : named;
}

const listOf = (lines: readonly string[]) => (
  <ul>
    {lines.map((line, at) => (
      <li key={at}>{line}</li>
    ))}
  </ul>
);

const titleOf = (verb: Direction | 'force', partial: boolean, label: string) =>
  `${partial ? 'Could only partly' : 'Couldn’t'} ${verb}: ${label}`;

export const canForce = ({ shown }: FailedMove) => Object.keys(shown).length > 0;

/**
 * Keeps a failure, with the `changed` records as they are now, and returns the options of its toast.
 * No setting hides that.
 */
export function keepFailure(
  stream: Stream<Kind>,
  failure: Omit<FailedMove, 'stream' | 'at' | 'shown'>,
  changed: readonly string[],
) {
  const { id, direction, reasons } = failure;
  const shown = snapshot((stream.state ?? {}) as RawState, changed);
  keep({ ...failure, stream: stream.name, at: new Date().toISOString(), shown });
  const action = changed.length ? { label: `Force ${direction}`, onClick: () => force(id) } : undefined;
  return { id, duration: Infinity, description: listOf(reasons), action };
}

/** Reports an undo, a redo or a forced one that was partial or failed. A predicted one has no `target` yet. */
export function reportSkips(stream: Stream<Kind>, event: Fact): void {
  const { command: id, kind, outcome, target, skipped = [] } = event;
  const label = labelOf(stream.name, event.label ?? event.type);
  const [partial, reasons] = [outcome === 'partial', reasonsFor(stream, skipped)];
  const changed = skipped
    .filter(({ reason }) => reason === 'changed' || reason === 'gone')
    .map(({ path }) => path);
  toast.error(
    titleOf(kind === 'do' ? 'force' : kind, partial, label),
    kind === 'do'
      ? { id, duration: Infinity, description: listOf(reasons) }
      : keepFailure(stream, { id, direction: kind, label, partial, reasons, target }, changed),
  );
}

/** Reports how an undo or a redo went on the server, whichever screen is shown by then. */
export function reportMove(event: Fact): void {
  const { command, stream, outcome, target } = event;
  const predicted = failedMove(command);
  if (outcome === 'applied') {
    // One that looked like failing while offline, or that failed before, may have worked after all.
    const same = failedMoves.value.filter((each) => each.stream === stream && each.target === target);
    for (const { id } of predicted ? [predicted, ...same] : same) dismissFailure(id);
  } else if (predicted?.forced) {
    keep({ ...predicted, target, partial: outcome === 'partial' });
    void review(command);
  } else reportSkips(open(stream), event);
}

export function dismissFailure(id: string): void {
  forget(id);
  toast.dismiss(id);
}

/** Overwrites the later changes that a failure named, now or once the server can be reached. */
export function force(id: string): void {
  const failure = failedMove(id);
  if (!failure) return;
  keep({ ...failure, forced: failure.forced ?? newId() });
  toast.dismiss(id);
  void review(id);
}

/** Carries out the forces that have waited, and drops what was erased or is no longer the user's to see. */
export function reviewFailures(): void {
  for (const { id } of failedMoves.value) void review(id);
}

const reviewing = new Set<string>();

async function review(id: string): Promise<void> {
  const { stream: name, target: seq, forced } = failedMove(id)!;
  if (seq === undefined || reviewing.has(forced!)) return;
  if (forced) reviewing.add(forced);
  try {
    const stream = forced ? open(name) : undefined;
    await stream?.synced();
    const [target] = await rest().events(name, { after: seq - 1, limit: 1 });
    if (!target || target.erased) return dismissFailure(id);
    const failure = failedMove(id);
    if (stream && failure && failure.forced === forced) await carryOut(stream, failure, target);
  } catch (error) {
    const [{ code }, failure] = [error as TurnbackError, failedMove(id)];
    if (code === 'not_found') dismissFailure(id);
    // Without an answer it is tried again on reconnecting. A refusal has its own toast.
    else if (forced && failure && code !== 'unavailable') keep({ ...failure, forced: undefined });
  } finally {
    reviewing.delete(forced!);
  }
}

async function carryOut(stream: Stream<Kind>, failure: FailedMove, target: Fact): Promise<void> {
  const { overwritten, isAsShown, expect } = planForce(target, stream.state as RawState, failure);
  if (isAsShown) {
    const args = { seq: target.seq, force: true };
    await me().client.open(stream.name).run('history.revert', args, { id: failure.forced, expect });
    return forget(failure.id);
  }
  // It has a new id, since the old toast may still be on its way out.
  const again = { ...failure, id: newId(), forced: undefined, reasons: reasonsFor(stream, overwritten) };
  const options = keepFailure(
    stream,
    again,
    overwritten.map(({ path }) => path),
  );
  toast.error(`Not forced, as it has changed again: ${failure.label}`, options);
}
