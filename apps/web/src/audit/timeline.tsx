import { useState, type ChangeEvent } from 'react';
import type { Event } from '#engine';
import { formatTime } from '../ui/index.js';
import { routeOf } from './ask.js';
import { Pages } from './pages.js';

export const whoOf = ({ actor, device }: Event) => (device ? `${actor} on ${device}` : actor);

/** What an event did to its target. */
export const verbOf = ({ kind }: Event) => ({ do: 'Revert', undo: 'Undo', redo: 'Redo' })[kind];

export function OutcomeBadge({ event: { outcome } }: { readonly event: Event }) {
  return outcome && outcome !== 'applied' ? (
    <span className={`badge audit-${outcome}`}>{outcome}</span>
  ) : null;
}

const CHOICES = {
  kind: { '': 'Any kind', do: 'Actions', undo: 'Undos', redo: 'Redos' },
  outcome: { '': 'Any outcome', applied: 'Applied', partial: 'Partial', failed: 'Failed' },
};

interface TimelineProps {
  readonly stream: string;
  readonly seq: number;
  readonly goTo: (seq: number) => void;
}

/** A stream's events, newest first, under their filters. */
export function Timeline({ stream, seq, goTo }: TimelineProps) {
  const [filter, setFilter] = useState<Record<string, string>>({});
  const field = (name: string, label: string) => ({
    className: 'input',
    'aria-label': label,
    value: filter[name] ?? '',
    onChange: ({ target }: ChangeEvent<HTMLInputElement | HTMLSelectElement>) =>
      setFilter({ ...filter, [name]: target.value }),
  });
  const utc = (local: string | undefined, extraMs = 0) =>
    local && new Date(Date.parse(local) + extraMs).toJSON();
  const times = { since: utc(filter.since), until: utc(filter.until, 59_999) };
  const route = routeOf('events', { ...filter, ...times, stream, order: 'newest' });

  return (
    <section className="audit-timeline" aria-label="Timeline">
      <search className="audit-filters">
        <input {...field('actor', 'Actor')} placeholder="Actor" autoCapitalize="none" />
        <input {...field('type', 'Type')} placeholder="Type" autoCapitalize="none" />
        {Object.entries(CHOICES).map(([name, choices]) => (
          <select key={name} {...field(name, name === 'kind' ? 'Kind' : 'Outcome')}>
            {Object.entries(choices).map(([value, label]) => (
              <option key={value} value={value}>
                {label}
              </option>
            ))}
          </select>
        ))}
        <label className="muted small">
          Since
          <input {...field('since', 'Since')} type="datetime-local" />
        </label>
        <label className="muted small">
          Until
          <input {...field('until', 'Until')} type="datetime-local" />
        </label>
      </search>
      <ol className="audit-events">
        <Pages<Event> route={route} list="events" empty="No events match.">
          {(event) => (
            <li
              key={event.seq}
              className="row"
              aria-current={event.seq === seq || undefined}
              data-linked={event.target === seq || undefined}
            >
              <button type="button" className="row grow" onClick={() => goTo(event.seq)}>
                <span className="audit-seq muted small">{event.seq}</span>
                <span className="grow">
                  <span className={`clip ${event.erased ? 'muted' : ''}`}>
                    {event.erased ? `${event.type}, erased` : event.label}
                  </span>
                  <span className="clip muted small">
                    {whoOf(event)} · {formatTime(event.at)}
                  </span>
                </span>
              </button>
              <OutcomeBadge event={event} />
              {event.target && (
                <button type="button" className="badge audit-link" onClick={() => goTo(event.target!)}>
                  {verbOf(event)} of {event.target}
                </button>
              )}
            </li>
          )}
        </Pages>
      </ol>
    </section>
  );
}
