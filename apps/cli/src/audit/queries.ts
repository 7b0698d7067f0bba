/** `replay`, `diff`, `blame` and `log`. Each reads an export if it is given one, and otherwise the server. */
import { readChecked } from '#audit/check-parts';
import { begin, eventsIn, withExport, type ExportFile } from '#audit/export-file';
import {
  concerns,
  differences,
  isWithinRecord,
  matching,
  titleOf,
  touches,
  type EventFilter,
  describeEdits,
  type Touch,
} from '#audit/inquiry';
import { replay, type Point, type Replayed } from '#audit/replay';
import { WordSearch, type TitledRecord } from '#audit/words';
import type { Event, Fact, Json } from '#engine';
import { Failure, usageFailure } from '#local/failure';
import { print, printJson, printResult, table, wantsJson } from '#cli-kit/output';
import { progress } from '#cli-kit/progress';
import { style } from '#cli-kit/text';

type File = string | undefined;

/** Which stream is asked about, and the key that must have signed the file. */
interface Source {
  stream?: string;
  key?: string;
}

interface Search extends EventFilter {
  record?: string;
  q?: string;
}

function adminApi({ key }: Source) {
  if (key !== undefined) throw usageFailure('--key needs an export, whose signature it checks.');
  return import('./admin-api.js');
}

async function fromFile<T>(path: string, { stream, key }: Source, read: (file: ExportFile) => T): Promise<T> {
  const options = { stream, key: key === undefined ? key : (await import('./verify.js')).keyIn(key) };
  return withExport(path, (file) => readChecked(file, options, () => read(file)));
}

async function statesAt(file: File, source: Source & { stream: string }, points: (Point | undefined)[]) {
  const { stream } = source;
  if (file === undefined) {
    const [{ admin }, { streamPath }] = await Promise.all([adminApi(source), import('#client/rest')]);
    const stateAt = async (at: Point | undefined): Promise<Replayed> => {
      const route = streamPath(stream, 'state', { at, checked: true });
      const { seq, state } = await admin<Replayed>('GET', route);
      return { stream, seq, state };
    };
    return Promise.all(points.map(stateAt));
  }
  const bar = progress('Replaying');
  return fromFile(file, source, (open) =>
    points.map((at) => replay(open, stream, at, (done, total) => bar.update(done, total))),
  ).finally(() => bar.end());
}

/** The records that last got a title with these words. The server's search follows only these. */
async function titledRecords(q: string, stream: string | undefined) {
  const [{ admin }, { withQuery }] = await Promise.all([adminApi({}), import('#client/rest')]);
  const route = withQuery('/records', { q, stream, checked: true });
  return admin<{ records: TitledRecord[]; more: boolean }>('GET', route);
}

/** Calls `visit` with the events that match, oldest first, until it returns false. Print them only once this resolves. */
async function scan(file: File, { key, ...filter }: Source & Search, visit: (event: Event) => boolean) {
  const { stream, record, q } = filter;
  if (file === undefined) {
    const { each } = await adminApi({ key });
    const events = (query: Search) => each<Event>('events', { ...query, checked: true });
    // With more records than the server follows, the words are matched here, as in a file.
    const words = q && (await titledRecords(q, stream)).more ? new WordSearch(q) : undefined;
    if (words) for await (const event of events({ q, stream })) words.noteTitles(event);
    for await (const event of events(words ? { ...filter, q: undefined } : filter))
      if (words?.matches(event) !== false && !visit(event)) return;
    return;
  }
  await fromFile(file, { stream, key }, (open) => {
    const words = q === undefined ? undefined : new WordSearch(q);
    if (words) for (const event of eventsIn(open, stream)) words.noteTitles(event);
    for (const event of matching(eventsIn(open, stream), filter, begin(open).manifest.at)) {
      if ((record && !concerns(event, record)) || words?.matches(event) === false) continue;
      if (!visit(event)) return;
    }
  });
}

function shown(value: Json | undefined): string {
  const text = JSON.stringify(value) ?? style.dim('absent');
  return text.length > 200 ? `${text.slice(0, 199).toWellFormed()}…` : text;
}

const who = ({ actor, device }: Pick<Fact, 'actor' | 'device'>) => (device ? `${actor} (${device})` : actor);

function what(event: Pick<Fact, 'kind' | 'type' | 'target' | 'outcome' | 'targets' | 'skipped'>): string {
  const { kind, type, target, outcome, targets, skipped } = event;
  if (targets) {
    const withSkips = new Set(skipped?.map((skip) => skip.target!));
    const whole = targets.filter((seq) => !withSkips.has(seq));
    const skips = withSkips.size ? `; skipped records of ${some([...withSkips])}` : '';
    return `${whole.length ? `revert of ${some(whole)}` : 'revert'}${skips}`;
  }
  const did = target ? `${kind === 'do' ? 'revert' : kind} of ${target}` : type;
  return outcome && outcome !== 'applied' ? `${did}, ${outcome}` : did;
}

const some = (seqs: number[]) =>
  seqs.slice(0, 5).join(', ') + (seqs.length > 5 ? ` and ${seqs.length - 5} more` : '');

export async function showState(file: File, options: Source & { stream: string; at?: Point }): Promise<void> {
  const { stream, at } = options;
  const [replayed] = (await statesAt(file, options, [at])) as [Replayed];
  printResult(replayed, () => [
    style.bold(`${stream} at seq ${replayed.seq}`),
    ...table(differences({}, replayed.state).map(({ path, after }) => [path, JSON.stringify(after)])),
  ]);
}

export async function showDiff(
  file: File,
  options: Source & { stream: string; from: Point; to?: Point },
): Promise<void> {
  const { stream } = options;
  const [from, to] = (await statesAt(file, options, [options.from, options.to])) as [Replayed, Replayed];
  const changes = differences(from.state, to.state);
  const rows = changes.map(({ path, before, after }) => [
    path,
    style.red(shown(before)),
    style.green(shown(after)),
  ]);
  printResult({ stream, from: from.seq, to: to.seq, changes }, () =>
    rows.length
      ? table(rows, ['Path', `At ${from.seq}`, `At ${to.seq}`])
      : `Nothing differs between seq ${from.seq} and ${to.seq}.`,
  );
}

export async function showBlame(
  file: File,
  { stream, key, path }: Source & { stream: string; path: string },
): Promise<void> {
  if (!isWithinRecord(path))
    throw usageFailure(`--path must name a record or a field, such as /pages/p1/title, not '${path}'.`);
  const writes: Touch[] = [];
  await scan(file, { stream, key, record: path.split('/', 3).join('/') }, (event) => {
    writes.push(...touches(event, path));
    return true;
  });
  if (!writes.length) throw new Failure(`Nothing in ${stream} has written ${path}.`, { code: 'not_found' });
  writes.reverse();
  const value = (touch: Touch) =>
    `${touch.path === path ? '' : `${touch.path.slice(path.length + 1)}: `}${touch.edits ? describeEdits(touch.edits) : shown(touch.value)}`;
  printResult({ stream, path, writes }, () =>
    table(
      writes.map((touch) => [touch.seq, touch.at, who(touch), what(touch), value(touch)]),
      ['Seq', 'Time', 'Who', 'What', 'Value'],
    ),
  );
}

export async function showLog(
  file: File,
  options: Source & Search & { search?: string; limit: number },
): Promise<void> {
  const { stream, key, actor, device, type, kind, outcome, since, until, record, search: q, limit } = options;
  if (record !== undefined && !(stream && isWithinRecord(record)))
    throw usageFailure('--record needs --stream, and must name a record, such as /pages/p1.');
  const events: Event[] = [];
  let more = false;
  await scan(file, { stream, key, actor, device, type, kind, outcome, since, until, record, q }, (event) => {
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
    event.erased ? style.dim('erased') : titleOf(event),
  ]);
  print(rows.length ? table(rows, ['Stream', 'Seq', 'Time', 'Who', 'What', 'Label']) : 'No events match.');
  if (more) print(style.dim('More events match. Narrow the search, or raise --limit.'));
}

export async function showRecords(q: string, { stream }: Source): Promise<void> {
  const found = await titledRecords(q, stream);
  const rows = found.records.map(({ stream, path, title }) => [stream, path, title]);
  printResult(found, () =>
    rows.length ? table(rows, ['Stream', 'Record', 'Title']) : 'No record has had such a title.',
  );
  if (found.more && !wantsJson()) print(style.dim('More records match. Add words, or name a --stream.'));
}
