/** The stored bytes of a file, or the target of a symlink, by SHA-256. */
export interface Content {
  type: 'file' | 'link';
  hash: string;
  size: number;
  /** Permission bits, such as 0o755. Always 0 for a link. */
  mode: number;
  /** The path is ignored or a likely secret, so these bytes must stay on this machine. */
  private?: true;
  /** Set for a private file that trees hold, as a pointer that only this machine can follow. */
  localCopy?: { reason: Reason; pointer: string };
}

/** Why a path was left out. `special` is a socket, a pipe or a device. */
export type Reason = 'ignored' | 'secret' | 'too_large' | 'unreadable' | 'special';

/** A path that exists but whose content was not saved. A restore never deletes it. */
export interface Uncaptured {
  type: 'uncaptured';
  reason: Reason;
}

/** What is at a path. `null` means no file: nothing at all, or a folder. */
export type PathState = Content | Uncaptured | null;

/** One path's before and after. Paths are relative and use `/`. */
export interface Change {
  path: string;
  before: PathState;
  after: PathState;
  /** Where an uncaptured path went, if it was moved and not deleted. */
  movedTo?: string;
}

/** A change of which both sides are known, so it can be written and taken back. */
export interface Write extends Change {
  before: Content | null;
  after: Content | null;
}

/** A path that is left alone, and why. */
export interface LeftOut {
  path: string;
  reason: Reason;
  /** In a plan: it should be there but is gone, and can't be brought back. */
  lost?: true;
  /** In a plan: it should be there but is at this other path, and can't be moved back. */
  movedTo?: string;
}

/**
 * Why a path stops a plan: it has `changed` in a way that can't be merged; it is `uncaptured`, so writing
 * would lose it; something is in the way (`blocked`); the bytes to write are `missing` from the store; it
 * lies outside the folder or in `.git` (`unsafe`); or it is part of a database that is `in_use`, or that would no
 * longer match its `journal`.
 */
export interface Conflict {
  path: string;
  reason: 'changed' | 'uncaptured' | 'blocked' | 'missing' | 'unsafe' | 'in_use' | 'journal';
}

/** What a checkout will do. It is plain JSON, and making one changes nothing in the folder. */
export interface Plan {
  /** `before` is what the disk must still hold. */
  writes: Write[];
  makeFolders: string[];
  /** Removed only if they end up empty. */
  removeFolders: string[];
  /** Paths whose new bytes come from a three-way merge. */
  merged: string[];
  /** With any of these, the plan is refused whole. */
  conflicts: Conflict[];
  /** Paths that are left as they are, because we don't hold one side of them. */
  uncaptured: LeftOut[];
}

/** Garbage collection roots: trees, with everything under them, and single blobs. */
export interface Roots {
  trees?: Iterable<string>;
  blobs?: Iterable<string>;
}

/** A failure of the file store. Its message can be shown to the user. */
export class FilesError extends Error {
  constructor(
    readonly code: 'full' | 'missing' | 'locked' | 'unreadable',
    message: string,
  ) {
    super(message);
  }
}

/** Whether a state has stored bytes. */
export function isContent(state: { type: string } | null | undefined): state is Content {
  return state?.type === 'file' || state?.type === 'link';
}

/** Whether two states are known to be the same. Nothing is known of an uncaptured path. */
export function same(a: PathState, b: PathState): boolean {
  if (!isContent(a) || !isContent(b)) return a === null && b === null;
  return a.hash === b.hash && a.type === b.type && a.mode === b.mode;
}

/** The inverse changes, in reverse order. */
export function invert<T extends Change>(changes: readonly T[]): T[] {
  return changes.map((change) => ({ ...change, before: change.after, after: change.before })).reverse();
}

/** The blobs that changes name, without the private ones: what may be uploaded. */
export function publicBlobs(changes: readonly Change[]): string[] {
  const sides = changes.flatMap(({ before, after }) => [before, after]);
  return [...new Set(sides.flatMap((side) => (isContent(side) && !side.private ? [side.hash] : [])))];
}

/** The path of `name` inside the folder at `path`, where '' is the root. */
export const childPath = (path: string, name: string): string => (path ? `${path}/${name}` : name);

/** The folders above a path, outermost first, without the root. */
export function ancestors(path: string): string[] {
  const found: string[] = [];
  for (let at = path.indexOf('/'); at >= 0; at = path.indexOf('/', at + 1)) found.push(path.slice(0, at));
  return found;
}

/** Whether `path` is `folder` or lies in it. Everything lies in ''. */
export const isWithin = (path: string, folder: string): boolean =>
  folder === '' || path === folder || path.startsWith(`${folder}/`);
