import './streams.css';
import { ChevronRight, type LucideIcon } from 'lucide-react';
import { useEffect, useState, type ReactNode } from 'react';
import type { Membership } from '#protocol';
import { rest } from '../account/account.js';
import { hrefOf, useRoute } from '../frame/route.js';
import { Notice, reasonOf } from '../ui/index.js';

/** Nothing is pushed when a stream is made elsewhere, so the list asks again while it is looked at. */
const REFRESH_MS = 5000;

interface StreamListProps {
  readonly kind: string;
  readonly icon: LucideIcon;
  /** Shown when the user has none. */
  readonly empty: ReactNode;
  /** Default: the stream's name without its kind. */
  readonly titleOf?: (stream: string) => string;
}

/** The user's streams of one kind, each a link within the current screen. */
export function StreamList({ kind, icon: Icon, empty, titleOf }: StreamListProps) {
  const [screen = ''] = useRoute();
  const [{ streams, failure }, setListed] = useState<{ streams?: Membership[]; failure?: string }>({});

  useEffect(() => {
    const refresh = () =>
      void rest()
        .streams()
        .then(
          (all) => setListed({ streams: all.filter(({ stream }) => stream.startsWith(`${kind}:`)) }),
          (error: unknown) => setListed((last) => ({ ...last, failure: reasonOf(error) })),
        );
    refresh();
    const timer = setInterval(() => document.hidden || refresh(), REFRESH_MS);
    return () => clearInterval(timer);
  }, [kind]);

  if (streams?.length === 0) return empty;
  return (
    <div className="screen-body stack">
      {failure && <Notice tone="warning">{failure}</Notice>}
      <ul className="stream-list">
        {streams?.map(({ stream, role }) => {
          const name = stream.slice(kind.length + 1);
          return (
            <li key={stream}>
              <a className="row" href={hrefOf(screen, name)}>
                <Icon />
                <span className="grow clip">{titleOf?.(stream) ?? name}</span>
                {role !== 'owner' && <span className="badge">{role}</span>}
                <ChevronRight />
              </a>
            </li>
          );
        })}
      </ul>
    </div>
  );
}
