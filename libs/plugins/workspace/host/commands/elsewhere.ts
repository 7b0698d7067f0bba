/** One turn can change several of this machine's folders. An undo changes one, and names the others. */
import { dirname, relative } from 'node:path';
import { isWork, type CardFile, type Elsewhere, type Span } from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import { changedAt } from '../recording/open-tool.js';
import type { RecordingParts } from '../recording/recorder.js';
import type { CommandParts } from './handler.js';

/** A file's times come from a clock that may be this far behind. */
const CLOCK_TICK_MS = 10;

export async function changesElsewhere(
  parts: CommandParts,
  tracked: TrackedFolder,
  span: Span,
): Promise<Elsewhere[]> {
  const pathTo = ({ folder }: TrackedFolder) => relative(tracked.folder.root, folder.root);
  const found: Elsewhere[] = span.otherFolders.flatMap((id) => {
    const other = parts.folders.get(id);
    return other ? { path: pathTo(other), run: span.message.id } : [];
  });
  for (const other of parts.workspacesOnHost()) {
    if (other.storage === parts.storage) continue;
    const { main } = other.folders;
    // Without a watcher this costs a walk of the whole folder, which only a sibling is worth.
    const isSibling = dirname(main.folder.root) === dirname(parts.folders.main.folder.root);
    if (span.commandTimes.length && (main.folder.isWatched || isSibling)) {
      const changes = await changesDuringCommands(other, span).catch(() => []);
      found.push(...changes.map((change) => ({ path: pathTo(main), change })));
    }
    const record = other.conversations.get(span.message.conversation!);
    if (!record) continue;
    const path = pathTo(other.folders.get(record.folder) ?? other.folders.main);
    // If that workspace's server is away, the folder is named without a run.
    const runs = await runsDuring(other, span).catch(() => [undefined]);
    found.push(...runs.map((run) => ({ path, run })));
  }
  return found;
}

/** Another workspace's `outside` cards with a file that was last changed while one of the span's commands ran. */
async function changesDuringCommands(other: RecordingParts, { commandTimes }: Span): Promise<string[]> {
  const {
    storage,
    recorder,
    folders: { main },
  } = other;
  const [since] = commandTimes[0]!;
  await storage.withLock(() => recorder.tryToObserve(main, { trustWatcher: true }));
  if (storage.lastOutsideAt < since) return [];
  await storage.outbox.flush();
  const times = commandTimes.map(
    ([from, to]) => [Date.parse(from) - CLOCK_TICK_MS, Date.parse(to) + 1] as const,
  );
  const isByCommand = ({ path }: CardFile) => {
    const at = changedAt(main.folder.root, path);
    return times.some(([from, to]) => from <= at && at <= to);
  };
  const { cards } = await storage.api.page({ folder: main.id, kinds: ['outside'] });
  return cards.flatMap(({ id, at, undone, files }) =>
    !undone && at >= since && files?.some(isByCommand) ? id : [],
  );
}

/** Another workspace's runs of the same turns that have changes in effect, newest first. */
async function runsDuring({ storage }: RecordingParts, { message, until }: Span): Promise<string[]> {
  await storage.outbox.flush();
  const conversation = message.conversation!;
  const cards = await storage.api.cards({ conversation, kinds: ['message', 'edit', 'command'] });
  // A run without a prompt began at an edit. Its turn began earlier, in the folder that the agent was started in.
  const prompt = cards.findLast((card) => card.kind === 'message' && card.text && card.at <= message.at);
  const from = message.text ? message.at : (prompt ?? message).at;
  const work = cards.filter((card) => isWork(card) && !card.undone && card.at >= from);
  // The turn's stop reaches one workspace after another, so compare when the other run began.
  const began = (run: string | null) => cards.find(({ id }) => id === run)?.at ?? from;
  return [
    ...new Set(work.flatMap(({ run }) => (run && (!until || began(run) <= until) ? run : []))),
  ].reverse();
}
