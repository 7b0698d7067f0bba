/** `replay`, `diff`, `blame` and `log`. Each reads an export if it is given one, and otherwise the server. */
import { eventsIn, withExport } from '#audit/export-file';
import { differences, isWithinRecord, matches, touches, type EventFilter, type Touch } from '#audit/inquiry';
import { replay, type Point, type Replayed } from '#audit/replay';
import type { Event, Fact, Json } from '#engine';
import { Failure, usageFailure } from '#local/failure';
import { print, printJson, result, table, wantsJson } from '../terminal/output.js';
import { progress } from '../terminal/progress.js';
import { style } from '../terminal/text.js';
import { vouchFor } from './vouch.js';

type File = string | undefined;

const live = () => import('./server.js');

async function stateAt(file: File, stream: string, at: Point | undefined): Promise<Replayed> {
  if (file === undefined) {
    const { admin, ofStream, withQuery } = await live();
    const { seq, state } = await admin<Replayed>('GET', withQuery(ofStream(stream, 'state'), { at }));
    return { stream, seq, state };
  }
  const bar = progress('Replaying');
  return withExport(file, (open) =>
    replay(open, stream, at, (done, total) => bar.update(done, total)),
  ).finally(() => bar.end());
}

/** Shows `visit` the events that match, oldest first, until it returns false. */
async function scan(file: File, filter: EventFilter & { record?: string }, visit: (event: Event) => boolean) {
  if (file === undefined) {
    const { admin, each, ofStream } = await live();
    // A misspelt name should not look like a quiet stream.
    if (filter.stream) await admin('GET', ofStream(filter.stream, 'events?limit=1'));
    for await (const event of each<Event>('events', filter)) if (!visit(event)) return;
    return;
  }
  await vouchFor(file, filter.stream);
  await withExport(file, (open) => {
    for (const event of eventsIn(open, filter.stream)) if (matches(event, filter) && !visit(event)) return;
  });
}

function shown(value: Json | undefined): string {
  const text = JSON.stringify(value) ?? style.dim('absent');
  return text.length > 200 ? `${text.slice(0, 199).toWellFormed()}…` : text;
}

const who = ({ actor, device }: Pick<Fact, 'actor' | 'device'>) => (device ? `${actor} (${device})` : actor);

function what({ kind, type, target, outcome }: Pick<Fact, 'kind' | 'type' | 'target' | 'outcome'>): string {
  const did = target ? `${kind === 'do' ? 'revert' : kind} of ${target}` : type;
  return outcome && outcome !== 'applied' ? `${did}, ${outcome}` : did;
}

export async function showState(file: File, { stream, at }: { stream: string; at?: Point }): Promise<void> {
  if (file !== undefined) await vouchFor(file, stream);
  const replayed = await stateAt(file, stream, at);
  result(replayed, () => [
    style.bold(`${stream} at seq ${replayed.seq}`),
    ...table(differences({}, replayed.state).map(({ path, after }) => [path, JSON.stringify(after)])),
  ]);
}

export async function showDiff(
  file: File,
  options: { stream: string; from: Point; to?: Point },
): Promise<void> {
  const { stream } = options;
  if (file !== undefined) await vouchFor(file, stream);
  const [from, to] = [await stateAt(file, stream, options.from), await stateAt(file, stream, options.to)];
  const changes = differences(from.state, to.state);
  const rows = changes.map(({ path, before, after }) => [
    path,
    style.red(shown(before)),
    style.green(shown(after)),
  ]);
  result({ stream, from: from.seq, to: to.seq, changes }, () =>
    rows.length
      ? table(rows, ['Path', `At ${from.seq}`, `At ${to.seq}`])
      : `Nothing differs between seq ${from.seq} and ${to.seq}.`,
  );
}

export async function showBlame(
  file: File,
  { stream, path }: { stream: string; path: string },
): Promise<void> {
  if (!isWithinRecord(path))
    throw usageFailure(`--path must name a record or a field, such as /sessions/s1/title, not '${path}'.`);
  const writes: Touch[] = [];
  await scan(file, { stream, record: path.split('/', 3).join('/') }, (event) => {
    writes.push(...touches(event, path));
    return true;
  });
  if (!writes.length) throw new Failure(`Nothing in ${stream} has written ${path}.`, { code: 'not_found' });
  writes.reverse();
  const value = (touch: Touch) =>
    `${touch.path === path ? '' : `${touch.path.slice(path.length + 1)}: `}${shown(touch.value)}`;
  result({ stream, path, writes }, () =>
    table(
      writes.map((touch) => [touch.seq, touch.at, who(touch), what(touch), value(touch)]),
      ['Seq', 'Time', 'Who', 'What', 'Value'],
    ),
  );
}

export async function showLog(file: File, options: EventFilter & { limit: number }): Promise<void> {
  const { stream, actor, device, type, kind, outcome, since, until, limit } = options;
  const events: Event[] = [];
  let more = false;
  await scan(file, { stream, actor, device, type, kind, outcome, since, until }, (event) => {
    more = events.length === limit;
    if (!more) events.push(event);
    return !more;
  });
  if (wantsJson()) return printJson({ events, more });
  const rows = events.map((event) => [
    event.stream,
    event.seq,
    event.at,
    who(event),
    what(event),
    event.erased ? style.dim('erased') : event.label,
  ]);
  print(rows.length ? table(rows, ['Stream', 'Seq', 'Time', 'Who', 'What', 'Label']) : 'No events match.');
  if (more) print(style.dim('More events match. Narrow the search, or raise --limit.'));
}
