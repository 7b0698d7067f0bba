import { Folder, FolderMinus, FolderPlus } from 'lucide-react';
import { useState } from 'react';
import { newId } from 'turnback/client';
import { useStream } from 'turnback/react';
import {
  Confirm,
  Dialog,
  DialogForm,
  Field,
  NavButton,
  Prompt,
  closeDialog,
  count,
  formatTime,
  navigate,
  openDialog,
} from 'turnback/ui';
import { showActionToast } from '../history/action-toast.js';
import { extensions } from '../slots.js';
import type { SpaceProps, SpaceStream } from '../space.js';
import { act, createSession, moveRows } from './commands.js';
import { hrefTo, listRoute } from './route.js';
import { byName, projectView } from './views.js';

interface RowsProps extends SpaceProps {
  readonly ids: readonly string[];
}

export function askForSession(space: SpaceStream): void {
  const create = (title: string) => createSession(space, title);
  openDialog(
    <Prompt title="New session" label="Title" action="Create" onSubmit={create}>
      {extensions().map(({ name, NewSessionChoices: Choices }) => Choices && <Choices key={name} />)}
    </Prompt>,
  );
}

/** Makes a project and goes to it, unless `then` has another use for it. */
export function askForProject(
  space: SpaceStream,
  then = (id: string) => navigate(hrefTo({ view: projectView(id) })),
): void {
  const create = (name: string) => {
    const id = newId();
    const command = space.run('project.create', { id, name });
    if (command.predicted.length) then(id);
    return command;
  };
  openDialog(<Prompt title="New project" label="Name" action="Create" onSubmit={create} />);
}

export function askToRenameProject(space: SpaceStream, id: string, old: string): void {
  const rename = (name: string) => act(space, [], () => space.run('project.rename', { id, name }));
  openDialog(<Prompt title="Rename project" label="Name" initial={old} action="Rename" onSubmit={rename} />);
}

export function askToDeleteProject(space: SpaceStream, id: string, name: string): void {
  const remove = () => {
    showActionToast(space, space.run('project.delete', { id, confirm: true }), 'deletions');
    if (listRoute().view === projectView(id)) navigate(hrefTo({ view: 'all' }), { replace: true });
  };
  openDialog(
    <Confirm
      title="Delete this project?"
      description={`Deleting “${name}” is permanent and can’t be undone. Its sessions stay, with no project.`}
      action="Delete project"
      danger
      onSubmit={remove}
    />,
  );
}

export function MoveDialog({ space, ids }: RowsProps) {
  const projects = useStream(space, (state) => state.projects) ?? {};
  const moveTo = (projectId: string | null) => {
    closeDialog();
    moveRows(space, ids, projectId);
  };
  return (
    <Dialog title={`Move ${count(ids.length, 'session')} to`}>
      <div className="choices">
        {byName(projects).map(([id, { name }], at) => (
          <NavButton key={id} icon={Folder} data-autofocus={at === 0 || undefined} onClick={() => moveTo(id)}>
            {name}
          </NavButton>
        ))}
        <NavButton icon={FolderMinus} onClick={() => moveTo(null)}>
          No project
        </NavButton>
        <NavButton icon={FolderPlus} onClick={() => askForProject(space, moveTo)}>
          New project…
        </NavButton>
      </div>
    </Dialog>
  );
}

const HOUR_MS = 60 * 60 * 1000;

function morningIn(days: number): Date {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() + days, 9);
}

const SNOOZES: Record<string, () => Date> = {
  'In an hour': () => new Date(Date.now() + HOUR_MS),
  'In three hours': () => new Date(Date.now() + 3 * HOUR_MS),
  Tomorrow: () => morningIn(1),
  'Next week': () => morningIn((8 - new Date().getDay()) % 7 || 7),
};

export function SnoozeDialog({ space, ids }: RowsProps) {
  const [typed, setTyped] = useState('');
  const isFuture = new Date(typed) > new Date();
  const snooze = (until: Date) => {
    closeDialog();
    void act(space, ids, () => space.run('session.snooze', { ids, until: until.toISOString() }));
  };
  return (
    <Dialog title={`Snooze ${count(ids.length, 'session')}`}>
      <div className="choices">
        {Object.entries(SNOOZES).map(([name, time], at) => (
          <button
            key={name}
            type="button"
            className="nav-item row"
            data-autofocus={at === 0 || undefined}
            onClick={() => snooze(time())}
          >
            <span className="grow">{name}</span>
            <span className="muted">{formatTime(time())}</span>
          </button>
        ))}
      </div>
      <DialogForm action="Snooze" disabled={!isFuture} onSubmit={() => snooze(new Date(typed))}>
        <Field label="Or until" type="datetime-local" value={typed} onText={setTyped} />
        {typed && !isFuture && (
          <p role="alert" className="notice danger">
            Choose a time in the future.
          </p>
        )}
      </DialogForm>
    </Dialog>
  );
}
