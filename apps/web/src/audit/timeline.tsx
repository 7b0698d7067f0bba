import { X } from 'lucide-react';
import { outcomeFor, verbOf } from '#audit/inquiry';
import type { Event } from '#engine';
import { IconButton } from '#ui';
import { adminPath, useAdminQuery } from './admin-api.js';
import { Filters, type FilterProps } from './filters.js';
import { Link, type PositionProps } from './links.js';
import { Pages } from './pages.js';
import { EventLines, Records, eventsRoute } from './results.js';

export function OutcomeBadge({ event: { outcome } }: { readonly event: Event }) {
  return outcome && outcome !== 'applied' ? (
    <span className={`badge audit-${outcome}`}>{outcome}</span>
  ) : null;
}

interface RevertMarkProps {
  readonly event: Event;
  /** The stream's reverts, newest first. */
  readonly reverts: readonly Event[];
  readonly goTo: (seq: number) => void;
}

/** A link to the latest revert that took any of an event back. */
function RevertMark({ event, reverts, goTo }: RevertMarkProps) {
  const by = reverts.find((each) => each.kind === 'do' && outcomeFor(event, each) !== 'failed');
  if (!by) return null;
  const text = outcomeFor(event, by) === 'partial' ? 'Partly reverted' : 'Reverted';
  return <Link to={by.seq} goTo={goTo}>{`${text} at ${by.seq}`}</Link>;
}

interface TimelineProps extends PositionProps, Omit<FilterProps, 'stream'> {
  /** The title of the record whose story is shown. */
  readonly title?: string;
}

/** A stream's events, newest first, under their filters. */
export function Timeline({ stream, seq, goTo, filter, setFilter, title }: TimelineProps) {
  const { record } = filter;
  const revertsRoute = adminPath('events', { stream, type: 'history.revert', order: 'newest', limit: 1000 });
  const reverts = useAdminQuery<{ events: Event[] }>(revertsRoute).value?.events ?? [];

  return (
    <section className="audit-timeline" aria-label="Timeline">
      <Filters stream={stream} filter={filter} setFilter={setFilter} />
      {record ? (
        <div className="audit-records row">
          <div className="grow">
            <h2 className="clip">The story of {title ? `“${title}”` : 'one record'}</h2>
            <p className="clip muted small">{record}</p>
          </div>
          <IconButton
            icon={X}
            label="Show all records"
            onClick={() => setFilter({ ...filter, record: undefined })}
          />
        </div>
      ) : (
        <Records q={filter.q} stream={stream} />
      )}
      <ol className="audit-events">
        <Pages<Event> route={eventsRoute(filter, stream)} list="events" empty="No events match.">
          {(event) => (
            <li
              key={event.seq}
              className="row"
              aria-current={event.seq === seq || undefined}
              data-linked={event.target === seq || undefined}
            >
              <button type="button" className="row grow" onClick={() => goTo(event.seq)}>
                <span className="audit-seq muted small">{event.seq}</span>
                <EventLines event={event} record={record} />
              </button>
              {event.kind === 'do' && <OutcomeBadge event={event} />}
              {event.target && (
                <Link to={event.target} goTo={goTo}>{`${verbOf(event)} of ${event.target}`}</Link>
              )}
              <RevertMark event={event} reverts={reverts} goTo={goTo} />
            </li>
          )}
        </Pages>
      </ol>
    </section>
  );
}
