/**
 * A tool is opened before the user is asked to permit it, and no agent reports their answer. If they edit a file
 * meanwhile, and the tool then deletes or overwrites it, its end shows no trace of that edit. So the files are saved
 * as they change during the wait.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { diffTrees, isContent, same, TreeReader, type Change, type PathState } from 'turnback/files';
import { isVisible, type TrackedFolder } from '../folders/tracked-folder.js';
import { pathOf, type OpenTool } from './open-tool.js';

const EVERY_MS = 500;
/** A command may be running already, and what it writes on its way must not fill the store. */
const MOST_BYTES = 32 * 2 ** 20;
const LEAST_BYTES_A_FILE = 2 ** 12;

/** What was seen at a path, at the latest by the time `at`. */
interface Version {
  path: string;
  state: PathState;
  at: number;
  /** It was still there at the next look, so it is no half-written file. */
  lasted?: boolean;
}

const versions = new WeakMap<OpenTool, Version[]>();

/** Saves each version of an edit's file, or of all files for a command, for as long as the tool `isOpen`. */
export async function saveVersions(tracked: TrackedFolder, open: OpenTool, isOpen: () => boolean) {
  const { storage, folder } = tracked;
  const path = pathOf(open);
  let { tree } = open;
  if (versions.has(open) || !(path || tree)) return;
  const seen: Version[] = [];
  let latest: Version[] = [];
  versions.set(open, seen);

  async function look(): Promise<Pick<Change, 'path' | 'after'>[]> {
    if (tracked.closed || !isOpen()) return [];
    if (!path) return diffTrees(storage.store, tree!, (tree = await tracked.peek()));
    const after = (await folder.snapshot([path])).get(path) ?? null;
    return seen.length && same(after, seen.at(-1)!.state) ? [] : [{ path, after }];
  }

  for (let [bytes, took] = [0, 0]; bytes < MOST_BYTES && !tracked.closed && isOpen();) {
    // Without a watcher, a look reads the whole folder.
    await sleep(Math.max(EVERY_MS, folder.isWatched || path ? 0 : 10 * took), undefined, { ref: false });
    const began = Date.now();
    // The tool's end reports a failure that lasts.
    const changes = await storage.withLock(look).catch(() => []);
    const at = Date.now();
    took = at - began;
    const changed = new Set(changes.map((change) => change.path));
    for (const version of latest) version.lasted = !changed.has(version.path);
    latest = changes.map((change) => ({ path: change.path, state: change.after, at }));
    for (const version of latest) {
      seen.push(version);
      bytes += Math.max(LEAST_BYTES_A_FILE, isContent(version.state) ? version.state.size : 0);
    }
  }
}

/**
 * Splits what changed while a tool was open into what led to the versions that it found, and the rest. Those are the
 * last ones from before `notBefore`, or the last that a tool of its sort can't have written.
 */
export function splitAtStart(
  tracked: TrackedFolder,
  open: OpenTool,
  changes: readonly Change[],
  notBefore = 0,
): [earlier: Change[], rest: Change[]] {
  const { store } = tracked.storage;
  const { tree } = open;
  const rest = new Map(changes.map((change) => [change.path, change]));
  const earlier = new Map<string, Change>();
  const seen = tracked.trouble || (tree && !store.has(tree)) ? [] : (versions.get(open) ?? []);
  const trees = tree && { before: new TreeReader(store, tree), after: new TreeReader(store, tracked.tree!) };
  for (const { path, state, at, lasted } of seen) {
    const before = trees ? trees.before.stateAt(path) : rest.get(path)?.before;
    const after = trees ? trees.after.stateAt(path) : rest.get(path)?.after;
    if (before === undefined || after === undefined) continue;
    // Otherwise another tool's card has part of the change.
    const whole = rest.get(path) ?? { before: after, after };
    if (!same(whole.before, before) || !same(whole.after, after)) continue;
    const isOthers = open.writesOnce ? lasted : !after && (open.onlyDeletes ?? 'path' in open.tool);
    if (at < notBefore) earlier.delete(path);
    else if (!isOthers) continue;
    if (isContent(state) && store.has(state.hash) && !same(state, after))
      earlier.set(path, { path, before, after: state });
  }
  for (const { path, before, after } of earlier.values())
    rest.set(path, { path, before: after, after: (rest.get(path) ?? { after: before }).after });
  return [[...earlier.values()].filter(isVisible), [...rest.values()]];
}
