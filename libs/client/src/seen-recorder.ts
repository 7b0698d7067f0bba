/** Records what a device saw of a command's records, so that the server can detect a conflict if the command is delayed. */
import {
  abridged,
  isAmong,
  isId,
  isObject,
  keysOf,
  pathOf,
  type JsonObject,
  type Kind,
  type Model,
  type Seen,
} from '#engine';
import { COMMAND_LIMITS } from '#protocol';

/** Of the records that an action only reads, as in a scan, this many are kept. */
const MAX_READS = 200;

export class SeenRecorder {
  readonly seen: Record<string, Seen[string]> = {};
  private reads = 0;

  /** Use it before the command's prediction is applied to the model. */
  constructor(
    private readonly model: Model,
    private readonly confirmed: Model['get'],
  ) {}

  /** Notes the records whose ids or paths are in the args. With `mayCreate`, an `id` may name an absent one. */
  noteNamed(args: unknown, mayCreate: boolean, key?: string): void {
    if (isObject(args) || Array.isArray(args))
      for (const [name, value] of Object.entries(args)) this.noteNamed(value, mayCreate, name);
    if (typeof args !== 'string' || args.length > 1024) return;
    const [collection, id] = args.startsWith('/') ? keysOf(args) : [];
    if (id && this.model.state[collection!]) this.note(collection!, id);
    for (const name in this.model.state)
      if (this.model.get(name, args) || (mayCreate && key === 'id' && isId(args))) this.note(name, args);
  }

  /** A copy of the kind in which this action is wrapped to note the records that it reads or changes. */
  watching(kind: Kind, type: string): Kind {
    return kind.prediction.watching(kind, type, this.model, (collection, id, isRead) => {
      if (!isRead) this.note(collection, id);
      else if (this.reads < MAX_READS && this.note(collection, id)) this.reads++;
    });
  }

  /** Notes a record. Returns false if it was noted already, or can't be. */
  note(collection: string, id: string): boolean {
    const path = pathOf(collection, id);
    if (this.seen[path]) return false;
    const versions = new Set([this.model.get(collection, id), this.confirmed(collection, id)]);
    // A record that isn't loaded was not seen, not even as absent.
    if (this.model.partial && ![...versions].some(Boolean)) return false;
    this.seen[path] = [...versions].map((record) => (abridged(record) ?? null) as JsonObject | null);
    return true;
  }
}

/**
 * Trims `seen` to a command's size limit. The server reads those that are left out from the log, so the ones that
 * have changed come first.
 */
export function trimSeen(seen: Seen, confirmed: Model['get']): Seen {
  let room: number = COMMAND_LIMITS.seenBytes;
  if (JSON.stringify(seen).length * 3 <= room) return seen;
  const entries = Object.entries(seen).map((entry) => {
    const [collection, id] = keysOf(entry[0]);
    return { entry, changed: !isAmong(confirmed(collection!, id!) ?? null, entry[1]) };
  });
  const kept = [];
  for (const { entry } of entries.sort((a, b) => Number(b.changed) - Number(a.changed))) {
    room -= new TextEncoder().encode(JSON.stringify(entry)).length;
    if (room < 0) return Object.fromEntries(kept);
    kept.push(entry);
  }
  return seen;
}
