import { HardDrive, Lock, MonitorOff } from 'lucide-react';
import { useStream } from 'turnback/react';
import { Notice, formatBytes } from 'turnback/ui';
import { QUOTA_WARNING } from '../kind/index.js';
import { HostButton } from './host-button.js';
import { useHostOffline, useLease, type WorkspaceProps } from './use-workspace.js';

/** Warnings about a folder: an offline host, a lease, stopped recording and the quota. */
export function Banners({ workspace, folder }: WorkspaceProps & { readonly folder: string }) {
  const { machine, trouble, usage } =
    useStream(workspace, (state) => ({
      machine: state.host.current?.machine,
      trouble: state.folders[folder]?.trouble,
      usage: state.usage.current,
    })) ?? {};
  const isOffline = useHostOffline(workspace);
  const lease = useLease(workspace, folder);
  const isInTerminal = useStream(
    workspace,
    ({ conversations }) => conversations[lease?.conversation ?? '']?.observed,
  );
  const stop = lease && (
    <HostButton
      workspace={workspace}
      title={isInTerminal ? 'Its agent can be stopped only in its terminal' : undefined}
      onClick={() => workspace.run('run.stop', { run: lease.run })}
    >
      {isInTerminal ? 'Free the folder' : 'Stop'}
    </HostButton>
  );
  return (
    <div className="banners">
      {isOffline && (
        <Notice tone="warning" icon={MonitorOff}>
          {machine} is offline. Files can’t be undone or restored until it is back.
        </Notice>
      )}
      {lease && !isOffline && (
        <Notice icon={Lock} action={stop}>
          {lease.words}
        </Notice>
      )}
      {trouble && (
        <Notice tone="danger">Recording has stopped, so new changes can’t be undone. {trouble}</Notice>
      )}
      {!trouble && usage && usage.bytes >= usage.quota * QUOTA_WARNING && (
        <Notice tone="warning" icon={HardDrive}>
          Saved files take {Math.floor((100 * usage.bytes) / usage.quota)}% of the {formatBytes(usage.quota)}{' '}
          quota. Delete checkpoints, or prune old history in the console.
        </Notice>
      )}
    </div>
  );
}
