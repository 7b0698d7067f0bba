import { ChevronDown, ChevronRight, Tag } from 'lucide-react';
import { useEffect, useState } from 'react';
import { auditTime, tap } from 'rxjs';
import type { Stream } from 'turnback/client';
import type { Event } from 'turnback/engine';
import { useStatus } from 'turnback/react';
import { Button, Notice, count, formatTime, messageOf, showsRecord } from 'turnback/ui';
import { readVersions, type ReleaseNotes, type Version, type agent } from '../kind/index.js';
import { VersionDiff } from './version-diff.js';

type AgentStream = Stream<typeof agent>;

const PAGE = 100;

const STATUS = { current: 'Current', applied: undefined, undone: 'Undone', dropped: 'Undone and saved over' };

/** An agent's versions and releases, kept up with its log. */
function useVersions(stream: AgentStream) {
  const [read, setRead] = useState<Partial<ReturnType<typeof readVersions>> & { failure?: string }>({});
  useEffect(() => {
    let events: Event[] = [];
    const following = stream
      .follow()
      .pipe(
        tap((event) => (event.baseline ? (events = [event]) : events.push(event))),
        auditTime(0),
      )
      .subscribe({
        next: () => events.at(-1)!.seq >= stream.seq && setRead(readVersions(events)),
        error: (error) => setRead({ failure: messageOf(error) }),
      });
    return () => following.unsubscribe();
  }, [stream]);
  return read;
}

/** Every version, newest first. The current one is open, until the user opens or closes it. */
export function VersionList({ stream, name }: { readonly stream: AgentStream; readonly name: string }) {
  const { versions, releases = [], failure } = useVersions(stream);
  const { live } = useStatus(stream);
  const [toggled, setToggled] = useState<Record<number, boolean>>({});
  const [shown, setShown] = useState(PAGE);

  return (
    <div className="screen-body">
      <div className="versions stack">
        {failure && <Notice tone="danger">{failure}</Notice>}
        {!versions && !failure && (
          <p className="muted">{live ? 'Loading…' : 'Versions are shown when you are online.'}</p>
        )}
        {versions && (
          <p className="muted">
            {count(versions.length, 'version')}. After an undo or a redo here,{' '}
            <code>turnback pull {name}</code> brings a machine’s folder in line.
          </p>
        )}
        <ol aria-label="Versions">
          {versions?.slice(0, shown).map((version) => {
            const open = toggled[version.version] ?? version.status === 'current';
            const itsReleases = releases.filter((release) => release.version === version.version);
            return (
              <li key={version.version} className={`version ${version.status}`}>
                <VersionHeading
                  version={version}
                  releases={itsReleases}
                  open={open}
                  onToggle={() => setToggled({ ...toggled, [version.version]: !open })}
                />
                {open && (
                  <div className="version-details stack">
                    {itsReleases.map((release) => (
                      <Changelog key={release.semver} release={release} />
                    ))}
                    <VersionDiff stream={stream.name} from={version.parent?.tree ?? null} to={version.tree} />
                  </div>
                )}
              </li>
            );
          })}
        </ol>
        {versions && versions.length > shown && (
          <Button onClick={() => setShown(shown + PAGE)}>Show older versions</Button>
        )}
      </div>
    </div>
  );
}

interface VersionHeadingProps {
  readonly version: Version;
  readonly releases: readonly ReleaseNotes[];
  readonly open: boolean;
  readonly onToggle: () => void;
}

function VersionHeading({ version, releases, open, onToggle }: VersionHeadingProps) {
  const { description, at, by, files, status } = version;
  const touched = files && count(files.added + files.changed + files.removed, 'file');
  return (
    <button
      type="button"
      className="version-heading"
      aria-expanded={open}
      onClick={onToggle}
      {...(status === 'current' && showsRecord('head'))}
    >
      {open ? <ChevronDown /> : <ChevronRight />}
      <span className="version-number">v{version.version}</span>
      <span className="grow">
        <span className="version-description" dir="auto">
          {description}
        </span>
        <span className="version-facts muted small">
          {[formatTime(at), by, touched].filter(Boolean).join(' · ')}
          {STATUS[status] && <span className="badge status">{STATUS[status]}</span>}
          {releases.map(({ semver }) => (
            <span key={semver} className="badge row">
              <Tag /> {semver}
            </span>
          ))}
        </span>
      </span>
    </button>
  );
}

function Changelog({ release: { semver, added, undone } }: { readonly release: ReleaseNotes }) {
  const lines = (versions: Version[], prefix = '') =>
    versions.map(({ version, description }) => (
      <li key={version}>
        {prefix}v{version} <bdi>{description}</bdi>
      </li>
    ));
  return (
    <div className="changelog">
      <h2>Released as {semver}</h2>
      <ul>
        {lines(added)}
        {lines(undone, 'Undone: ')}
      </ul>
    </div>
  );
}
