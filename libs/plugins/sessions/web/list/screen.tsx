import './sessions.css';
import { CloudOff, History, Lock, SearchX } from 'lucide-react';
import { useCallback, useLayoutEffect, useState } from 'react';
import { shallowEqual, useStatus, useStream } from 'turnback/react';
import {
  Button,
  EmptyState,
  IconButton,
  MoveButton,
  Notice,
  ScreenHeader,
  me,
  messageOf,
  navigate,
  useAskAgain,
  useCanEdit,
} from 'turnback/ui';
import { HistoryPanel } from '../history/history-panel.js';
import { useShortcuts } from '../keys/bindings.js';
import { SessionPane } from '../pane/session-pane.js';
import { homeName, type SpaceProps, type SpaceStream } from '../space.js';
import { useListKeys } from './list-keys.js';
import { ListTools } from './list-tools.js';
import { hrefTo, useListRoute, useSpace } from './route.js';
import { summarize } from './rows.js';
import { cursor, select, setListed } from './selection.js';
import { SessionList } from './session-list.js';
import { VIEW_ICONS } from './space-navigation.js';
import { VIEWS, fixedViewOf, linesOf, matching, projectOf, type FixedView, type Line } from './views.js';
import { Tour, Welcome } from './welcome.js';

const EMPTY_BECAUSE: Record<FixedView, string> = {
  all: 'Start a session, or bring one here from another view.',
  bookmarked: 'Bookmark a session to find it here, wherever it goes.',
  snoozed: 'A snoozed session waits here and returns by itself.',
  archived: 'Archiving puts a session away and deletes nothing.',
  closed: 'A closed session can be reopened from here.',
};

/** The session list, the open session and the history, side by side where there is room. */
export function SessionsScreen() {
  const space = useSpace();
  const { view, open } = useListRoute();
  const [showsHistory, setShowsHistory] = useState(false);
  const toggleHistory = () => setShowsHistory(!showsHistory);
  const title =
    useStream(space, ({ projects }) => projects[projectOf(view)!]?.name) ?? VIEWS[fixedViewOf(view)].title;
  useShortcuts({ history: toggleHistory });
  useListKeys(space);
  useAskAgain(space);
  return (
    <div className={`columns ${open === undefined ? '' : 'has-open'}`}>
      <section className="screen list-column" aria-label="Session list">
        <ScreenHeader title={title}>
          <MoveButton stream={space} direction="undo" />
          <MoveButton stream={space} direction="redo" />
          <IconButton icon={History} label="History" aria-expanded={showsHistory} onClick={toggleHistory} />
        </ScreenHeader>
        <ListBody key={`${space.name} ${view}`} space={space} view={view} open={open} />
      </section>
      <SessionPane key={`${space.name} ${open}`} space={space} id={open} />
      {showsHistory && <HistoryPanel space={space} onClose={toggleHistory} />}
    </div>
  );
}

const sameLines = (a: readonly Line[], b: readonly Line[]) =>
  a.length === b.length && a.every((line, at) => shallowEqual(line, b[at]));

interface BodyProps extends SpaceProps {
  readonly view: string;
  readonly open: string | undefined;
}

function ListBody({ space, view, open }: BodyProps) {
  const [query, setQuery] = useState('');
  // A session that is opened during a search, as a new one is, must be in the list.
  const [lastOpen, setLastOpen] = useState(open);
  if (open !== lastOpen) {
    setLastOpen(open);
    const session = space.state?.sessions[open!];
    if (session && !matching(query)(session)) setQuery('');
  }
  const pick = useCallback(
    ({ sessions, projects }: NonNullable<SpaceStream['state']>) =>
      linesOf(summarize(sessions).rows, projects, view, query),
    [view, query],
  );
  const lines = useStream(space, pick, sameLines);
  const canEdit = useCanEdit(space);

  useLayoutEffect(() => {
    select([]);
    cursor.set({ id: open });
  }, []);
  useLayoutEffect(() => setListed(lines?.filter((line) => typeof line === 'string') ?? []), [lines]);

  if (!lines) return <Unloaded space={space} />;
  return (
    <>
      <ListTools space={space} query={query} onQuery={setQuery} />
      {!canEdit && <Notice icon={Lock}>You can view this space but not change it.</Notice>}
      <Tour space={space} />
      {lines.length ? (
        <SessionList key={query} space={space} lines={lines} open={open} />
      ) : (
        <NoRows space={space} view={view} query={query} />
      )}
    </>
  );
}

function NoRows({ space, view, query }: Omit<BodyProps, 'open'> & { readonly query: string }) {
  const isNew = useStream(space, ({ sessions }) => !summarize(sessions).rows.length);
  const canEdit = useCanEdit(space);
  const fixed = fixedViewOf(view);
  if (query.trim()) {
    return (
      <EmptyState icon={SearchX} title="No matches">
        No title in this view has all of those words.
      </EmptyState>
    );
  }
  if (isNew && canEdit && view === 'all') return <Welcome space={space} />;
  return (
    <EmptyState icon={VIEW_ICONS[fixed]} title="Nothing here">
      {EMPTY_BECAUSE[fixed]}
    </EmptyState>
  );
}

function Unloaded({ space }: SpaceProps) {
  const { error } = useStatus(space);
  const { connection } = useStatus(me().client);
  if (error) {
    const goHome = (
      <Button onClick={() => navigate(hrefTo({ space: homeName(), view: 'all' }))}>Go to my space</Button>
    );
    return (
      <EmptyState icon={Lock} title="This space can’t be opened" actions={goHome}>
        {error.code === 'not_found' ? 'It doesn’t exist, or you are not a member of it.' : messageOf(error)}
      </EmptyState>
    );
  }
  return (
    connection === 'offline' && (
      <EmptyState icon={CloudOff} title="Not on this device yet">
        This space loads when you reconnect.
      </EmptyState>
    )
  );
}
