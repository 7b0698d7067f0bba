/** A workspace's settings, and all that its machine holds and runs. */
import { useState } from 'react';
import { useStream } from 'turnback/react';
import { Dialog, DialogForm, Field, Switch, formatBytes, openDialog } from 'turnback/ui';
import { DEFAULT_SETTINGS, MAIN, type Settings } from '../kind/index.js';
import { BackgroundCommands } from './background.js';
import { BranchSummary } from './branch.js';
import { HostButton, useDeniedReason } from './host-button.js';
import type { WorkspaceProps } from './use-workspace.js';

const SETTINGS: readonly {
  name: keyof Settings;
  title: string;
  description: string;
  needsWorktrees?: true;
}[] = [
  { name: 'worktrees', title: 'Git worktrees', description: 'Lets agents work on branches of their own.' },
  {
    name: 'worktreePerChat',
    title: 'Worktree per chat',
    description: 'Each new conversation gets its own branch.',
    needsWorktrees: true,
  },
  {
    name: 'helpers',
    title: 'Helpers',
    description: 'A helper agent can ask for a branch too.',
    needsWorktrees: true,
  },
  {
    name: 'repositoryMap',
    title: 'Repository map',
    description: 'The agent starts with an outline of the tree.',
  },
];

export function Console({ workspace }: WorkspaceProps) {
  const branches = Object.keys(useStream(workspace, (state) => state.branches) ?? {});
  return (
    <div className="panel console stack">
      <Switches workspace={workspace} />
      <BackgroundCommands workspace={workspace} />
      {branches.length > 0 && (
        <section className="stack" aria-label="Branches">
          <h2>Branches</h2>
          {branches.map((id) => (
            <BranchSummary key={id} workspace={workspace} id={id} />
          ))}
        </section>
      )}
      <Machine workspace={workspace} />
    </div>
  );
}

function Switches({ workspace }: WorkspaceProps) {
  const settings = useStream(workspace, (state) => state.settings.current) ?? DEFAULT_SETTINGS;
  const denied = useDeniedReason(workspace);
  return (
    <section className="stack" aria-label="Settings">
      <h2>Settings</h2>
      {denied && <p className="muted small">{denied}</p>}
      {SETTINGS.map(({ name, title, description, needsWorktrees }) => {
        const isUnavailable = Boolean(needsWorktrees) && !settings.worktrees;
        return (
          <Switch
            key={name}
            title={title}
            description={isUnavailable ? `${description} Needs Git worktrees.` : description}
            checked={settings[name] && !isUnavailable}
            disabled={isUnavailable || Boolean(denied)}
            onChange={(on) => void workspace.run('workspace.configure', { [name]: on })}
          />
        );
      })}
    </section>
  );
}

function Machine({ workspace }: WorkspaceProps) {
  const facts = useStream(workspace, ({ host, folders, machine, usage: { current: usage } }) => ({
    Name: host.current?.machine,
    Folder: folders[MAIN]?.path,
    Agent: machine.current?.agent ?? 'None is set up',
    Allowed: host.current && [host.current.user, ...host.current.allowed].join(', '),
    Saved: usage && `${formatBytes(usage.bytes)} of ${formatBytes(usage.quota)}`,
  }));
  return (
    <section className="stack" aria-label="Machine">
      <div className="row">
        <h2 className="grow">Machine</h2>
        <HostButton
          workspace={workspace}
          folder={MAIN}
          onClick={() => openDialog(<Prune workspace={workspace} />)}
        >
          Prune history…
        </HostButton>
      </div>
      <dl className="facts">
        {Object.entries(facts ?? {}).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
    </section>
  );
}

function Prune({ workspace }: WorkspaceProps) {
  const [day, setDay] = useState('');
  const before = new Date(`${day}T00:00`);
  const prune = () => workspace.run('workspace.prune', { before: before.toISOString() });
  return (
    <Dialog
      title="Prune old history?"
      description="Older changes and automatic checkpoints can no longer be undone or restored, and their saved files are deleted for good. The agent’s older replies are no longer shown. Your own messages, named checkpoints and the files in the folder stay. The server’s log keeps all messages and paths until an admin erases it."
    >
      <DialogForm action="Prune" danger disabled={!(before <= new Date())} onSubmit={prune}>
        <Field label="All from before" type="date" value={day} onText={setDay} />
      </DialogForm>
    </Dialog>
  );
}
