/** One moment of a stream: its event, and the state that it left. */
import { useState } from 'react';
import { outcomeFor, titleOf, verbOf } from '#audit/inquiry';
import {
  byRecord,
  insertionsOf,
  describeSkips,
  keysOf,
  pathOf,
  type Event,
  type Patch,
  type RawState,
} from '#engine';
import { Notice } from '#ui';
import { storyOf } from './address.js';
import { adminPath, useEvent } from './admin-api.js';
import { Link, TargetLink, type PositionProps } from './links.js';
import { Pager, Pages } from './pages.js';
import { whoOf } from './results.js';
import { useStateAt } from './state-at.js';
import { OutcomeBadge } from './timeline.js';

export function Moment({ stream, seq, goTo }: PositionProps) {
  const { event, stale: eventIsStale } = useEvent(stream, seq);
  const { value, error, stale } = useStateAt(stream, seq);
  return (
    <div className="stack" aria-busy={stale || eventIsStale}>
      {event && <EventCard key={event.seq} event={event} goTo={goTo} />}
      {error && <Notice tone="warning">{error}</Notice>}
      {value && (
        <StateView {...value} stream={stream} writes={event?.seq === value.seq ? event.writes : []} />
      )}
    </div>
  );
}

function EventCard({ event, goTo }: { readonly event: Event } & Pick<PositionProps, 'goTo'>) {
  const { stream, seq, writes, inverse, skipped = [], target, targets = [] } = event;
  return (
    <article className="audit-card stack" aria-label={`Event ${seq}`}>
      <div>
        <h2>{event.erased ? 'Erased' : titleOf(event)}</h2>
        <p className="muted small">
          {event.type} · {whoOf(event)} ·{' '}
          {new Date(event.at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long' })}
        </p>
      </div>
      <div className="row audit-links">
        <OutcomeBadge event={event} />
        {target && <Link to={target} goTo={goTo}>{`${verbOf(event)} of ${target}`}</Link>}
        <Pager items={targets} noun="targets">
          {(to) => <TargetLink key={to} revert={event} target={to} goTo={goTo} />}
        </Pager>
        <ul className="row audit-links">
          <Pages<Event> route={adminPath('events', { stream, target: seq })} list="events">
            {(by) => (
              <li key={by.seq}>
                <Link
                  to={by.seq}
                  goTo={goTo}
                >{`${verbOf(by, outcomeFor(event, by))} by ${by.actor} at ${by.seq}`}</Link>
              </li>
            )}
          </Pages>
        </ul>
      </div>
      {skipped.length > 0 && <Notice tone="warning">Skipped: {describeSkips(skipped)}.</Notice>}
      <Pager items={writes} noun="writes">
        {(write) => {
          const { path } = write;
          const [value, back] = [write, inverse.find((op) => op.path === path)].map(writtenBy);
          return (
            <p key={path} className="audit-write">
              <a href={storyOf(stream, path)} title="This record’s story">
                {path}
              </a>
              {back !== undefined && <del>{JSON.stringify(back)}</del>}
              {value !== undefined && <ins>{JSON.stringify(value)}</ins>}
            </p>
          );
        }}
      </Pager>
    </article>
  );
}

/** The value that an operation writes, or what it inserts in a text. */
const writtenBy = (op: Patch[number] | undefined) =>
  op?.op === 'edit' ? insertionsOf(op.edits).join(' … ') || undefined : op?.value;

interface StateProps {
  readonly stream: string;
  readonly seq: number;
  readonly state: RawState;
  readonly writes: Patch;
}

function StateView({ stream, seq, state, writes }: StateProps) {
  const [search, setSearch] = useState('');
  const written = new Set(writes.map(({ path }) => keysOf(path).slice(0, 3).join('\n')));
  const touched = byRecord(writes);
  const wanted = search.toLowerCase();
  return (
    <section className="stack" aria-label="State">
      <div className="row">
        <h2 className="grow">State after event {seq}</h2>
        <input
          className="input audit-find"
          type="search"
          aria-label="Find in the state"
          placeholder="Find"
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
      </div>
      {Object.entries(state).map(([collection, all]) => {
        // What the event wrote comes first, so that it is on the first page.
        const first = new Set(
          touched.flatMap((each) =>
            each.collection === collection && Object.hasOwn(all, each.id) ? each.id : [],
          ),
        );
        const ids = [...first, ...Object.keys(all).filter((id) => !first.has(id))].filter(
          (id) => !wanted || JSON.stringify([id, all[id]]).toLowerCase().includes(wanted),
        );
        if (!ids.length) return null;
        return (
          <div key={collection} className="audit-collection">
            <h3>
              {collection} <span className="muted small">{ids.length.toLocaleString('en')}</span>
            </h3>
            <Pager key={seq} items={ids} noun={`records in ${collection}`}>
              {(id) => (
                <p key={id} className="audit-record">
                  <a
                    className={written.has(`${collection}\n${id}`) ? 'audit-written' : ''}
                    href={storyOf(stream, pathOf(collection, id))}
                    title="This record’s story"
                  >
                    <strong>{id}</strong>
                  </a>
                  {Object.entries(all[id]!).map(([field, value]) => (
                    <span
                      key={field}
                      className={written.has(`${collection}\n${id}\n${field}`) ? 'audit-written' : ''}
                    >
                      <span className="muted">{field}</span> {JSON.stringify(value)}
                    </span>
                  ))}
                </p>
              )}
            </Pager>
          </div>
        );
      })}
    </section>
  );
}
