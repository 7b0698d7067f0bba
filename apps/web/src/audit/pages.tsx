import { ChevronLeft, ChevronRight, LoaderCircle } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { Button, IconButton, Notice } from '#ui';
import { useAdminQuery } from './admin-api.js';

interface PagesProps<T> {
  readonly route: string;
  /** The name of the list in each answer. */
  readonly list: string;
  /** Without it, nothing is shown until there are items. */
  readonly empty?: string;
  readonly children: (item: T) => ReactNode;
  readonly cursor?: string;
}

const searchesWords = (route: string) => /[?&](q|record)=/.test(route);

/** It takes the place of the last search's results, which would pass for this one's. */
function IndexingNote() {
  return (
    <li>
      <Notice icon={LoaderCircle}>
        Still searching. After an upgrade, an erasure or many writes, a search waits until the log is indexed.
        That can take minutes for a million events, and later searches are quick.
      </Notice>
    </li>
  );
}

/** The list items of a paged route: one page, and the next when it is asked for. */
export function Pages<T>(props: PagesProps<T>) {
  const { route, list, empty, children, cursor } = props;
  const { value, error, stale, isSlow } = useAdminQuery<Record<string, unknown>>(
    cursor ? `${route}&cursor=${encodeURIComponent(cursor)}` : route,
  );
  const [extended, extend] = useState<string>();
  if (error && !stale)
    return (
      <li>
        <Notice tone="danger">{error}</Notice>
      </li>
    );
  if (isSlow && searchesWords(route)) return <IndexingNote />;
  if (!value) return empty && <li className="audit-note muted">Loading…</li>;

  const [items, next] = [value[list] as T[], value.cursor as string | null];
  return (
    <>
      {stale && <li className="audit-busy muted small">Searching…</li>}
      {items.map(children)}
      {!items.length && !cursor && !stale && empty && <li className="audit-note muted">{empty}</li>}
      {next && extended === route && <Pages {...props} cursor={next} />}
      {next && !stale && extended !== route && (
        <li className="audit-note">
          <Button onClick={() => extend(route)}>Show more</Button>
        </li>
      )}
    </>
  );
}

const PAGE = 50;

interface PagerProps<T> {
  readonly items: readonly T[];
  /** What they are, in the plural. */
  readonly noun: string;
  readonly children: (item: T) => ReactNode;
}

/** A list that is all at hand, a page at a time. */
export function Pager<T>({ items, noun, children }: PagerProps<T>) {
  const [chosen, setFrom] = useState(0);
  const from = chosen < items.length ? chosen : 0;
  const [first, last, all] = [from + 1, Math.min(from + PAGE, items.length), items.length].map((n) =>
    n.toLocaleString('en'),
  );
  return (
    <>
      {items.length > PAGE && (
        <div className="audit-pager row muted small">
          <IconButton
            icon={ChevronLeft}
            label={`Previous ${noun}`}
            disabled={!from}
            onClick={() => setFrom(from - PAGE)}
          />
          {first}–{last} of {all} {noun}
          <IconButton
            icon={ChevronRight}
            label={`Next ${noun}`}
            disabled={from + PAGE >= items.length}
            onClick={() => setFrom(from + PAGE)}
          />
        </div>
      )}
      {items.slice(from, from + PAGE).map(children)}
    </>
  );
}
