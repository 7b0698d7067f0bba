/** What the agent is doing now, and its permission requests. */
import { Bot, CircleStop, ShieldQuestion, SquareTerminal } from 'lucide-react';
import { useState } from 'react';
import { useStream } from 'turnback/react';
import { Notice, PatchView } from 'turnback/ui';
import type { SessionProps } from '../../sessions/web/index.js';
import type { LiveAgent, Permission } from '../kind/index.js';
import { DisabledReason, HostButton } from './host-button.js';
import { useHostOffline, type WorkspaceProps } from './use-workspace.js';

const DOING: Record<LiveAgent['status'], string | undefined> = {
  starting: 'Starting the agent…',
  waiting: 'Waiting for its turn at the folder…',
  working: 'Working…',
  idle: undefined,
};

export function NoAgent() {
  return (
    <Notice tone="warning" icon={Bot}>
      No agent is set up for this folder. In it, run <code>turnback workspace agent gemini</code>.
    </Notice>
  );
}

/** The last line of a conversation. */
export function Activity({ workspace, id, session }: SessionProps & WorkspaceProps) {
  const now = useStream(workspace, ({ agents, conversations, permissions, host, machine }) => ({
    agent: agents[id],
    conversation: conversations[id],
    isAsking: Object.values(permissions).some(({ conversation }) => conversation === id),
    machine: host.current?.machine,
    hasAgent: Boolean(machine.current?.agent),
  }));
  const isOffline = useHostOffline(workspace);
  if (!now) return undefined;
  const { agent, conversation, isAsking, machine, hasAgent } = now;
  if (conversation?.observed) {
    return (
      <p className="aside observed">
        <SquareTerminal /> {conversation.run ? 'Running' : 'Started'} in a terminal on {machine}. Reply there.
      </p>
    );
  }
  if (!hasAgent && !agent) return <NoAgent />;
  if (isOffline)
    return session.status === 'starting' && <p className="aside">Waiting for {machine} to be back.</p>;
  const doing = agent ? DOING[agent.status] : session.status === 'starting' && DOING.starting;
  return (
    doing && (
      <div className="activity row">
        <span className="grow muted">{isAsking ? 'Waiting for your answer' : doing}</span>
        {conversation?.run && (
          <HostButton
            workspace={workspace}
            look="quiet"
            icon={CircleStop}
            onClick={() => workspace.run('run.stop', { conversation: id })}
          >
            Stop
          </HostButton>
        )}
      </div>
    )
  );
}

/** The oldest question that a conversation's agent waits on. Any device may answer it. */
export function PermissionRequest({ workspace, id }: WorkspaceProps & { readonly id: string }) {
  const permissions = useStream(workspace, (state) => state.permissions) ?? {};
  const asked = Object.entries(permissions).filter(([, { conversation }]) => conversation === id);
  const [first] = asked.sort(([, a], [, b]) => a.at.localeCompare(b.at));
  return first && <Request key={first[0]} workspace={workspace} id={first[0]} request={first[1]} />;
}

/** Escapes control characters, which could make a command look like a different one. */
const escapeControls = (text: string) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (odd) => `\\u{${odd.codePointAt(0)!.toString(16)}}`);

function Request({
  workspace,
  id,
  request,
}: WorkspaceProps & { readonly id: string; readonly request: Permission }) {
  const [answering, setAnswering] = useState(false);
  function answer(option: string) {
    setAnswering(true);
    workspace.run('permission.answer', { id, option }).catch(() => setAnswering(false));
  }
  return (
    <section className="permission stack" aria-label="Permission request">
      <p className="row" role="alert">
        <ShieldQuestion />
        <strong className="grow">The agent asks: {request.title}</strong>
      </p>
      {request.detail && (
        <pre className="command-text" tabIndex={0}>
          {escapeControls(request.detail)}
        </pre>
      )}
      {request.diff && (
        <div className="permission-diff" role="group" aria-label="What it would write" tabIndex={0}>
          <PatchView patch={escapeControls(request.diff.replaceAll('\r\n', '\n'))} />
        </div>
      )}
      <div className="answers">
        {request.options.map(({ id: option, name, kind }) => (
          <HostButton
            key={option}
            workspace={workspace}
            look={kind === 'allow_once' ? 'primary' : undefined}
            disabled={answering}
            onClick={() => answer(option)}
          >
            {name}
          </HostButton>
        ))}
      </div>
      <DisabledReason workspace={workspace} />
    </section>
  );
}
