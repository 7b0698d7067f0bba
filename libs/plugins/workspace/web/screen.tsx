import './workspace.css';
import { ChevronRight, FolderGit2, MessageSquare, Plus } from 'lucide-react';
import { useState } from 'react';
import { isStreamName } from 'turnback/protocol';
import { useStatus, useStream } from 'turnback/react';
import {
  Button,
  EmptyState,
  ScreenHeader,
  StreamList,
  formatTime,
  hrefOf,
  openDialog,
  useRoute,
} from 'turnback/ui';
import { MAIN, type Conversation } from '../kind/index.js';
import { NoAgent } from './activity.js';
import { useDeniedReason, useIsViewer } from './host-button.js';
import { useSessions } from './sessions.js';
import { StartDialog, nameOf } from './start.js';
import { WorkspaceTabs } from './tabs.js';
import { useWorkspace, type WorkspaceProps } from './use-workspace.js';

/** How many more conversations each press shows. */
const PAGE = 50;

/** `#/workspaces` lists the user's workspaces, and `#/workspaces/<name>` shows one. */
export default function WorkspacesScreen() {
  const [, name] = useRoute();
  const stream = `workspace:${name}`;
  if (name && isStreamName(stream)) return <WorkspaceScreen key={stream} stream={stream} />;
  return (
    <StreamList
      title="Workspaces"
      kind="workspace"
      icon={FolderGit2}
      empty="No workspaces yet"
      titleOf={nameOf}
    >
      Run <code>turnback workspace init</code> in a folder, and what an agent changes there can be undone from
      here.
    </StreamList>
  );
}

function WorkspaceScreen({ stream }: { readonly stream: string }) {
  const workspace = useWorkspace(stream);
  const [denied, isViewer] = [useDeniedReason(workspace), useIsViewer(workspace)];
  const { error } = useStatus(workspace);
  return (
    <div className="screen">
      <ScreenHeader title={nameOf(stream)} back={hrefOf('workspaces')}>
        {isViewer ? (
          <span className="badge">View only</span>
        ) : (
          <Button
            look="primary"
            icon={Plus}
            aria-label="New conversation"
            title={denied}
            disabled={Boolean(denied ?? error)}
            onClick={() => openDialog(<StartDialog stream={stream} />)}
          >
            New
          </Button>
        )}
      </ScreenHeader>
      <WorkspaceTabs
        workspace={workspace}
        folder={MAIN}
        first={{ name: 'Conversations', panel: <Conversations workspace={workspace} /> }}
      />
    </div>
  );
}

function Conversations({ workspace }: WorkspaceProps) {
  const state = useStream(workspace);
  const [shown, setShown] = useState(PAGE);
  const all = Object.entries(state?.conversations ?? {}).sort(([, a], [, b]) => b.at.localeCompare(a.at));
  const sessions = useSessions(all.slice(0, shown).map(([id]) => id));
  if (!state) return undefined;
  const asking = new Set(Object.values(state.permissions).map(({ conversation }) => conversation));
  const factsOf = ({ at, agent, folder }: Conversation) => [
    formatTime(at),
    agent,
    state.branches[folder]?.name,
  ];
  return (
    <div className="panel stack">
      {!all.length && !state.machine.current?.agent && <NoAgent />}
      {!all.length && (
        <EmptyState icon={MessageSquare} title="No conversations yet">
          Start one here, or run your agent in the folder after <code>turnback hook install</code>.
        </EmptyState>
      )}
      <ul className="rows">
        {all.slice(0, shown).map(([id, conversation]) => (
          <li key={id}>
            <a className="row" href={sessions[id]?.href}>
              <div className="grow">
                <p className="clip" dir="auto">
                  {sessions[id]?.title ?? conversation.title}
                </p>
                <p className="muted small clip">{factsOf(conversation).filter(Boolean).join(' · ')}</p>
              </div>
              {asking.has(id) ? (
                <span className="badge warning">Needs an answer</span>
              ) : (
                conversation.run && <span className="badge good">Running</span>
              )}
              {sessions[id] && <ChevronRight className="muted" />}
            </a>
          </li>
        ))}
      </ul>
      {all.length > shown && (
        <Button look="quiet" onClick={() => setShown(shown + PAGE)}>
          Show earlier
        </Button>
      )}
    </div>
  );
}
