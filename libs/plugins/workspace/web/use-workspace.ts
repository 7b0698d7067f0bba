/** A workspace's stream, and whether its host is online. */
import { useEffect } from 'react';
import type { Stream } from 'turnback/client';
import { useStatus, useStream } from 'turnback/react';
import { Atom, rest, useAtom, useOpenStream } from 'turnback/ui';
import { describeLease, isHeld, workspace as kind } from '../kind/index.js';
import { useTitle } from './sessions.js';

export type WorkspaceStream = Stream<typeof kind>;

export interface WorkspaceProps {
  readonly workspace: WorkspaceStream;
}

const POLL_MS = { online: 20_000, offline: 1000 };

/** The workspaces whose host did not answer when it was last asked. */
const unresponsive = new Atom<ReadonlySet<string>>(new Set());

/** Records whether the host is offline, from a command's result or error. */
export function recordHostResponse({ name }: WorkspaceStream, response: unknown): void {
  const isOffline = (response as { code?: string } | undefined)?.code === 'host_offline';
  if (isOffline === unresponsive.value.has(name)) return;
  const others = [...unresponsive.value].filter((each) => each !== name);
  unresponsive.set(new Set(isOffline ? [...others, name] : others));
}

/** No event says that a host has died, so it is polled with its cheapest dry run. */
function watchHost(workspace: WorkspaceStream): () => void {
  let timer: number | undefined;
  let watching = true;
  async function poll() {
    if (!document.hidden) {
      const probe = rest().command(workspace.name, { type: 'run.stop', dryRun: true });
      recordHostResponse(workspace, await probe.catch((error: unknown) => error));
    }
    const wait = POLL_MS[document.hidden || unresponsive.value.has(workspace.name) ? 'offline' : 'online'];
    if (watching) timer = window.setTimeout(() => void poll(), wait);
  }
  void poll();
  return () => {
    watching = false;
    clearTimeout(timer);
  };
}

/** The stream of this name, live while the component is mounted. */
export function useWorkspace(name: string): WorkspaceStream {
  const workspace = useOpenStream(name, kind);
  const { live } = useStatus(workspace);
  useEffect(() => (live ? watchHost(workspace) : undefined), [workspace, live]);
  return workspace;
}

export const useHostOffline = ({ name }: WorkspaceStream): boolean =>
  useAtom(unresponsive, (names) => names.has(name));

/** A lease expires without an event, so it is rechecked on a timer. */
const ticks = new Atom(0);
setInterval(() => ticks.set(ticks.value + 1), 2000);

/** The lease that a run holds on a folder, with its description in `words`. */
export function useLease(workspace: WorkspaceStream, folder: string | undefined) {
  const lease = useStream(workspace, ({ leases }) => (folder === undefined ? undefined : leases[folder]));
  const renamed = useTitle(lease?.conversation);
  const words = useAtom(ticks, () =>
    isHeld(lease, Date.now()) ? describeLease({ ...lease, title: renamed ?? lease.title }, Date.now()) : '',
  );
  return lease && words ? { ...lease, words } : undefined;
}
