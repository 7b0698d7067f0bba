/** Starting a conversation with a workspace's agent. */
import { FolderGit2 } from 'lucide-react';
import { useState } from 'react';
import { newId } from 'turnback/client';
import { Dialog, DialogForm, NavButton, me, openDialog, rest, useLoaded } from 'turnback/ui';
import { createSession, homeName, listRoute, openSpace } from '../../sessions/web/index.js';
import { isTrusted, type Host } from '../kind/records.js';

const TITLE_LENGTH = 80;

/** A workspace's display name: its folder's name, without the random ending. */
export const nameOf = (stream: string): string => stream.replace(/^workspace:|-[^-]+$/g, '');

function start(workspace: string, text: string) {
  const shown = openSpace(listRoute().space);
  const space = shown.state?.members[me().user]?.role === 'viewer' ? openSpace(homeName()) : shown;
  const letters = Array.from(text.split('\n')[0]!.trim());
  const title = letters.slice(0, TITLE_LENGTH).join('') + (letters.length > TITLE_LENGTH ? '…' : '');
  const id = newId();
  const created = createSession(space, title, workspace, id);
  const send = () => void space.run('session.message', { id, text, attachments: [] });
  // If the space hasn't loaded, or the session is refused, the dialog waits and keeps the text.
  if (created.predicted.length) send();
  else created.then(send, () => {});
  return created;
}

export function StartDialog({
  stream,
  initial = '',
}: {
  readonly stream: string;
  readonly initial?: string;
}) {
  const [text, setText] = useState(initial);
  return (
    <Dialog title={`New conversation in ${nameOf(stream)}`}>
      <DialogForm
        action="Start"
        disabled={!text.trim()}
        onSubmit={() => start(stream, text.trim())}
        filledIn={<StartDialog stream={stream} initial={text} />}
      >
        <label className="field">
          <span>What should the agent do?</span>
          <textarea
            className="input"
            data-autofocus
            dir="auto"
            rows={4}
            value={text}
            onChange={({ target }) => setText(target.value)}
          />
        </label>
      </DialogForm>
    </Dialog>
  );
}

/** The workspaces whose agent this user may prompt. */
async function readUsable(): Promise<string[]> {
  const mine = (await rest().streams()).filter(({ stream }) => stream.startsWith('workspace:'));
  const checks = mine.map(async ({ stream, role }) => {
    if (role === 'viewer') return [];
    const host = (await rest().state<{ host: { current?: Host } }>(stream)).state.host.current;
    return host && isTrusted(host, me().user) ? [stream] : [];
  });
  return (await Promise.all(checks)).flat();
}

/** The user's workspaces, each a way to start a conversation. Nothing, if there are none. */
export function WorkspaceChoices() {
  const usable = useLoaded(readUsable).value;
  if (!usable?.length) return undefined;
  return (
    <div className="choices" role="group" aria-label="Workspaces">
      <p className="nav-heading row">Or ask an agent to work in</p>
      {usable.map((stream) => (
        <NavButton key={stream} icon={FolderGit2} onClick={() => openDialog(<StartDialog stream={stream} />)}>
          {nameOf(stream)}
        </NavButton>
      ))}
    </div>
  );
}
