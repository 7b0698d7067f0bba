/** Refusals for the screen. The host words them for the command line and the API, with the ids that it was given. */
import type { TurnbackError } from 'turnback/client';
import { messageOf } from 'turnback/ui';

/** By command: what has become of the thing that a button was for. */
const GONE: Record<string, string> = {
  'workspace.undo': 'That change has been pruned from the history, or its branch deleted.',
  'workspace.redo': 'That change has been pruned from the history, or its branch deleted.',
  'workspace.restore': 'That checkpoint has been deleted or pruned, or its branch has.',
  'checkpoint.delete': 'That checkpoint has already been deleted.',
  'permission.answer': 'The agent is no longer waiting: its request was answered or withdrawn.',
  'run.stop': 'That run is over.',
  'background.stop': 'That command is no longer running.',
  'branch.apply': 'That branch has been deleted.',
  'branch.discard': 'That branch has been deleted.',
  'branch.recover': 'That branch has been deleted.',
};

const BY_CODE: Record<string, string> = {
  host_offline: 'The machine that has the files is not connected, so nothing was done.',
  unavailable:
    'The server or the machine that has the files stopped answering. If it had begun, it finishes when it is back.',
};

const RESTORE_ADVICE = / Restore the checkpoint from [\w ]+: turnback workspace restore (\S+)/;

const ALL_ADVICE = ' To undo that too, add --all.';

/** Whether the arg `all` may get a refused undo through. */
export const offersAll = ({ detail }: TurnbackError): boolean => detail.includes(ALL_ADVICE);

/** Why a command of this type was refused, and the checkpoint that the host suggests in its place, if any. */
export function explainRefusal(
  type: string,
  { code, detail }: TurnbackError,
): { text: string; checkpoint?: string } {
  const text =
    (code === 'not_found' ? GONE[type] : BY_CODE[code]) ??
    messageOf(detail.replace(RESTORE_ADVICE, '').replace(ALL_ADVICE, ''));
  return { text, checkpoint: RESTORE_ADVICE.exec(detail)?.[1] };
}
