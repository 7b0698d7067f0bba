/** The undos and redos that failed on this device. They are kept until they are forced or dismissed. */
import type { Direction } from '#engine';
import { me } from '../account/account.js';
import { storedFor } from '../account/stored.js';
import { Atom } from '../controls/index.js';
import type { Shown } from './force-plan.js';

const MAX_KEPT = 25;

export interface FailedMove {
  /** The id of its command, and of its toast. */
  readonly id: string;
  readonly stream: string;
  readonly direction: Direction;
  readonly label: string;
  readonly at: string;
  /** Whether some of its records were restored. */
  readonly partial: boolean;
  /** What stood in its way, a line a record. */
  readonly reasons: readonly string[];
  /** The later changes that forcing it would overwrite. If there are none, it can't be forced. */
  readonly shown: Shown;
  /** The `seq` of the event to revert. Absent until the server has answered. */
  readonly target?: number;
  /** Once the user has chosen to force it: the id of the command that will. */
  readonly forced?: string;
}

/** Newest first. */
export const failedMoves = new Atom<readonly FailedMove[]>([]);

const storedOf = (user: string) => storedFor<readonly FailedMove[]>(user, 'failed moves');

export const failedMove = (id: string) => failedMoves.value.find((each) => each.id === id);

function save(all: readonly FailedMove[]): void {
  failedMoves.set(all);
  storedOf(me().user).write(all.length ? all : undefined);
}

/** It replaces earlier failures of the same command, or to take back the same event. */
export function keep(move: FailedMove): void {
  const isSame = ({ id, stream, target }: FailedMove) =>
    id === move.id || (stream === move.stream && target !== undefined && target === move.target);
  save([move, ...failedMoves.value.filter((each) => !isSame(each))].slice(0, MAX_KEPT));
}

export function forget(id: string): void {
  if (failedMove(id)) save(failedMoves.value.filter((each) => each.id !== id));
}

/** Loads the signed-in user's, and follows other tabs' changes until the returned function is called. */
export function loadFailedMoves(): () => void {
  const stored = storedOf(me().user);
  const load = () => failedMoves.set(stored.read() ?? []);
  load();
  const unwatch = stored.watch(load);
  return () => {
    unwatch();
    failedMoves.set([]);
  };
}

/** They hold some of the streams' content, so they go when the device's copy of that does. */
export const eraseFailedMoves = (user: string) => storedOf(user).write();
