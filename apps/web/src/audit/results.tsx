/** What a search finds: records by their titles, and events. */
import { describeEdits, titleOf, touches } from '#audit/inquiry';
import type { TitledRecord } from '#audit/words';
import { keysOf, type Event } from '#engine';
import { formatTime } from '#ui';
import { hrefTo, storyOf, type Filter } from './address.js';
import { adminPath, useAdminQuery } from './admin-api.js';
import { Pages } from './pages.js';

export const whoOf = ({ actor, device }: Event) => (device ? `${actor} on ${device}` : actor);

/** The route of the events that pass a filter, newest first. */
export const eventsRoute = (filter: Filter, stream?: string): string =>
  adminPath('events', { ...filter, prefix: undefined, q: filter.q?.trim(), stream, order: 'newest' });

/** The two lines of an event in a list. With a `record`, a third says what it wrote there. */
export function EventLines({
  event,
  record,
  where,
}: {
  readonly event: Event;
  readonly record?: string;
  readonly where?: string;
}) {
  const written = (record ? touches(event, record) : []).map(({ path, value, edits }) => {
    const field = keysOf(path).slice(2).join('.');
    return field
      ? `${field}: ${edits ? describeEdits(edits) : (JSON.stringify(value) ?? 'removed')}`
      : value
        ? JSON.stringify(value)
        : 'Removed';
  });
  if (event.skipped?.some(({ path }) => path === record)) written.push('Skipped this record');
  return (
    <span className="grow">
      <span className={`clip ${event.erased ? 'muted' : ''}`}>
        {event.erased ? `${event.type}, erased` : titleOf(event)}
      </span>
      <span className="clip muted small">
        {[whoOf(event), formatTime(event.at), where].filter(Boolean).join(' · ')}
      </span>
      {written.length > 0 && <span className="clip small audit-written-fields">{written.join(', ')}</span>}
    </span>
  );
}

/** Links to the stories of the records that have had some words in their titles. */
export function Records({ q = '', stream }: { readonly q?: string; readonly stream?: string }) {
  const route = q.trim() ? adminPath('records', { q: q.trim(), stream }) : undefined;
  const { value, isSlow } = useAdminQuery<{ records: TitledRecord[]; more: boolean }>(route);
  if (isSlow || !value?.records.length) return undefined;
  return (
    <nav className="audit-records row" aria-label="Records">
      <span className="muted small">Story of</span>
      {value.records.map(({ stream, path, title }) => (
        <a
          key={stream + path}
          className="badge audit-story clip"
          href={storyOf(stream, path)}
          title={`${stream} ${path}`}
        >
          {title}
        </a>
      ))}
      {value.more && (
        <span className="muted small">Older records match too. Add words to see all their events.</span>
      )}
    </nav>
  );
}

/** The events of all streams that pass a filter. */
export function AllResults({ filter }: { readonly filter: Filter }) {
  return (
    <>
      <Records q={filter.q} />
      <ol aria-label="Events">
        <Pages<Event> route={eventsRoute(filter)} list="events" empty="No events match.">
          {(event) => (
            <li key={`${event.stream} ${event.seq}`}>
              <a className="row" href={hrefTo({ stream: event.stream, seq: event.seq, filter })}>
                <EventLines event={event} where={event.stream} />
              </a>
            </li>
          )}
        </Pages>
      </ol>
    </>
  );
}
