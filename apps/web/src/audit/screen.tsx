/** The audit screen: a search of all streams above their list, or one moment of one stream. */
import { ChevronLeft, ChevronRight, SearchX } from 'lucide-react';
import { mentionsOf } from '#audit/inquiry';
import type { Event } from '#engine';
import { EmptyState, IconButton, ScreenHeader, count, formatTime, hrefOf } from '#ui';
import { useAddress, type Filter } from './address.js';
import { adminPath, useAdminQuery, type StreamInfo } from './admin-api.js';
import { CheckingContext, useChecking, type Checking } from './checking.js';
import { useErasureKey } from './erasure.js';
import { ExportButton } from './export-button.js';
import { Filters, type FilterProps } from './filters.js';
import { Moment } from './moment.js';
import { Pages } from './pages.js';
import { AllResults, eventsRoute } from './results.js';
import { Timeline } from './timeline.js';
import { Verification } from './verification.js';
import './audit.css';

/** A stream with more events than this is verified only on request. */
const QUICK_TO_VERIFY = 20_000;

interface StreamProps extends FilterProps {
  readonly stream: string;
  /** Default: the last event, or in a record's story, the last of that. */
  readonly seq?: number;
  readonly goTo: (seq: number) => void;
}

export default function AuditScreen() {
  const [{ stream, seq, filter = {} }, update] = useAddress();
  const filtering = { filter, setFilter: (filter: Filter) => update({ filter }) };
  if (!stream) return <AllStreams {...filtering} />;
  return (
    <StreamScreen key={stream} stream={stream} seq={seq} goTo={(seq) => update({ seq })} {...filtering} />
  );
}

function AllStreams(props: FilterProps) {
  const checking = useChecking();
  const isSearch = Object.entries(props.filter).some(([name, value]) => name !== 'prefix' && value?.trim());
  return (
    <div className="screen">
      <ScreenHeader title="Audit">
        <ExportButton />
      </ScreenHeader>
      <div className="screen-body">
        <div className="stack audit-streams">
          <Verification checking={checking} />
          <CheckingContext value={checking}>
            <Filters {...props} />
            {isSearch ? <AllResults filter={props.filter} /> : <StreamList {...props} />}
          </CheckingContext>
        </div>
      </div>
    </div>
  );
}

function StreamList({ filter: { prefix = '' }, setFilter }: FilterProps) {
  return (
    <>
      <input
        className="input"
        type="search"
        aria-label="Streams that begin with"
        placeholder="Streams that begin with…"
        autoCapitalize="none"
        value={prefix}
        onChange={({ target }) => setFilter({ prefix: target.value })}
      />
      <ul>
        <Pages<StreamInfo>
          route={adminPath('streams', { prefix })}
          list="streams"
          empty="No stream begins so."
        >
          {({ stream, seq, at, creator }) => (
            <li key={stream}>
              <a className="row" href={hrefOf('audit', stream)}>
                <span className="grow">
                  <span className="clip">{stream}</span>
                  <span className="clip muted small">
                    Made by {creator} · {count(seq, 'event')}
                  </span>
                </span>
                <span className="muted small">{formatTime(at)}</span>
              </a>
            </li>
          )}
        </Pages>
      </ul>
    </>
  );
}

function StreamScreen(props: StreamProps) {
  const { stream } = props;
  const { value, error } = useAdminQuery<{ streams: StreamInfo[] }>(
    adminPath('streams', { prefix: stream, limit: 1 }),
  );
  const info = value?.streams.find((each) => each.stream === stream);
  const erasure = useErasureKey(info);
  return (
    <div className="screen">
      <ScreenHeader title={stream} back={hrefOf('audit')}>
        {info && <ExportButton stream={stream} />}
      </ScreenHeader>
      {info && <CheckedStream key={erasure} {...props} head={info.seq} />}
      {!info && (value ?? error) && <EmptyState icon={SearchX} title={error ?? 'There is no such stream'} />}
    </div>
  );
}

function CheckedStream(props: StreamProps & { readonly head: number }) {
  const checking = useChecking(props.stream, props.head <= QUICK_TO_VERIFY);
  return (
    <CheckingContext value={checking}>
      <Inspector {...props} checking={checking} />
    </CheckingContext>
  );
}

function Inspector({
  head,
  checking,
  ...props
}: StreamProps & { readonly head: number; readonly checking: Checking }) {
  const {
    stream,
    goTo,
    filter: { record },
  } = props;
  const story = useAdminQuery<{ events: Event[] }>(record ? eventsRoute({ record }, stream) : undefined);
  const events = (!story.stale && story.value?.events) || [];
  const title = events.flatMap(mentionsOf).find((each) => each.path === record && each.title)?.title;
  const seq = props.seq ?? events[0]?.seq ?? head;
  // The timeline is read later than the head, so it may go further.
  const last = Math.max(head, seq);
  return (
    <>
      <div className="audit-slider row">
        <IconButton
          icon={ChevronLeft}
          label="Earlier event"
          data-repeats
          disabled={seq <= 1}
          onClick={() => goTo(seq - 1)}
        />
        <input
          className="grow"
          type="range"
          aria-label="Event"
          min={1}
          max={last}
          value={seq}
          onChange={({ target }) => goTo(target.valueAsNumber)}
        />
        <IconButton
          icon={ChevronRight}
          label="Later event"
          data-repeats
          disabled={seq >= last}
          onClick={() => goTo(seq + 1)}
        />
        <span className="muted small">
          {seq.toLocaleString('en')} of {last.toLocaleString('en')}
        </span>
      </div>
      <div className="audit-columns">
        <Timeline {...props} seq={seq} title={title} />
        <div className="audit-moment stack">
          <Verification stream={stream} checking={checking} />
          <Moment stream={stream} seq={seq} goTo={goTo} />
        </div>
      </div>
    </>
  );
}
