import { refuse, type Refusal } from 'turnback/engine';
import type { CaptureOptions } from 'turnback/files';
import { describeLease, type ExclusiveArgs, type HostCommand, type RemoteResult } from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import type { RecordingParts } from '../recording/recorder.js';
import { recover } from './write.js';

/** A remote command's result. Undefined means that the handler has put the result in the outbox itself. */
export type Outcome = RemoteResult | Refusal | undefined;

export interface CommandParts extends RecordingParts {
  /** Supplied by the agents layer, so that a command with `stop` can interrupt a running agent. */
  agentManager: { interrupt(conversation: string | undefined): Promise<void> };
  /** Every workspace on this machine. */
  workspacesOnHost(): RecordingParts[];
}

/** Executes one type of remote command with the parts `P`. The outbox is flushed before it is called. */
export type Handler<A, P = CommandParts> = (parts: P, args: A, command: HostCommand) => Promise<Outcome>;

/** Refuses while a run has the folder, unless the command may stop that run. */
export function whyBusy(tracked: TrackedFolder, { stop }: ExclusiveArgs): Refusal | undefined {
  const { holder } = tracked.lease;
  return holder && !stop ? refuse('busy', describeLease(holder, Date.now())) : undefined;
}

/** Runs `work` under the lock, if no run holds the folder or `args.stop` ends that run. A dry run stops nothing. */
export async function exclusively<T>(
  parts: CommandParts,
  tracked: TrackedFolder,
  args: ExclusiveArgs,
  { dryRun }: HostCommand,
  work: () => Promise<T>,
): Promise<T | Refusal> {
  const { storage, recorder, agentManager } = parts;
  if (args.stop && !dryRun) await agentManager.interrupt(tracked.lease.holder?.conversation);
  return storage.withLock(async () => {
    // Finish any rollback that a full disk prevented earlier.
    await recover(parts, tracked);
    const { holder } = tracked.lease;
    // A waiting run may get the lease here, but its tool can't start until the lock is released.
    if (holder && args.stop && !dryRun) await recorder.endRun(holder.conversation);
    else if (holder && !args.stop) return whyBusy(tracked, args)!;
    return work();
  });
}

/** A tracked folder by id, or a refusal if it has been removed. */
export function folderOf({ folders }: RecordingParts, folder: string): TrackedFolder | Refusal {
  const gone = 'That branch’s folder is no longer part of this workspace';
  return folders.get(folder) ?? refuse('not_found', gone);
}

/** Records all changes in a folder up to now, and sends them to the server. */
export async function catchUp(
  { storage, recorder }: RecordingParts,
  tracked: TrackedFolder,
  options?: CaptureOptions,
): Promise<void> {
  await storage.withLock(() => recorder.tryToObserve(tracked, options));
  await storage.outbox.flush();
}
