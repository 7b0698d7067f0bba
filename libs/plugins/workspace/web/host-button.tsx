/** Controls that need the host, and what they say when they can't be used. */
import { useId, useState, type ComponentProps, type MouseEvent } from 'react';
import { useStatus, useStream } from 'turnback/react';
import { Button, me, toast } from 'turnback/ui';
import { isTrusted } from '../kind/index.js';
import { useHostOffline, useLease, type WorkspaceProps, type WorkspaceStream } from './use-workspace.js';

export const useIsViewer = (workspace: WorkspaceStream): boolean =>
  useStream(workspace, ({ members }) => members[me().user]?.role === 'viewer') ?? false;

/** Why this user may not act on the workspace's machine, if they may not. */
export function useDeniedReason(workspace: WorkspaceStream): string | undefined {
  const { user } = me();
  const host = useStream(workspace, (state) => state.host.current);
  if (useIsViewer(workspace)) return 'You can view this workspace but not change it';
  if (!host || isTrusted(host, user)) return undefined;
  return `Only ${host.user}, and those allowed on ${host.machine}, can do this`;
}

/** Why a command for the host would be refused now. With a `folder`, a run that has it counts too. */
export function useDisabledReason(workspace: WorkspaceStream, folder?: string): string | undefined {
  const { connection } = useStatus(me().client);
  const machine = useStream(workspace, ({ host }) => host.current?.machine);
  const [denied, isOffline, lease] = [
    useDeniedReason(workspace),
    useHostOffline(workspace),
    useLease(workspace, folder),
  ];
  if (connection === 'offline') return 'You are offline, and this needs the machine that has the files';
  return denied ?? (isOffline ? `${machine}, which has the files, is offline` : lease?.words);
}

interface HostButtonProps extends Omit<ComponentProps<typeof Button>, 'onClick'>, WorkspaceProps {
  /** The folder that must be free. */
  readonly folder?: string;
  /** If it returns a command under way, presses do nothing until that is answered. */
  readonly onClick: () => PromiseLike<unknown> | void;
}

/**
 * A button that is disabled while the host would refuse its command. It says why on hover, and when it is pressed.
 * A viewer doesn't have it.
 */
export function HostButton({ workspace, folder, onClick, title, ...rest }: HostButtonProps) {
  const reason = useDisabledReason(workspace, folder);
  const id = useId();
  const [pending, setPending] = useState(false);
  if (useIsViewer(workspace)) return undefined;

  function press({ detail: clicks }: MouseEvent) {
    // By the second click of a double click, this may be another button, such as the next request's Allow.
    if (pending || clicks > 1) return;
    if (reason) return void toast('Not possible right now', { id, description: reason });
    const command = onClick();
    const settled = () => setPending(false);
    setPending(!!command);
    command?.then(settled, settled);
  }
  return (
    <Button
      {...rest}
      title={reason ?? title}
      aria-disabled={reason || pending ? true : undefined}
      onClick={press}
    />
  );
}

/** The reason as text, to show beside the disabled buttons. */
export function DisabledReason({ workspace, folder }: WorkspaceProps & { readonly folder?: string }) {
  const reason = useDisabledReason(workspace, folder);
  return reason && <p className="muted small">{reason}</p>;
}
