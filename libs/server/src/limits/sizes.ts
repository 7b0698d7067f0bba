import { refuse, type Fact, type Refusal } from '#engine';
import type { LoadedStream } from '#log';
import type { Sender } from '../dispatch/queued-command.js';

const MIB = 1024 * 1024;

/** The default for the size of one stream's state. Its histories may take a further half of that. */
export const STATE_LIMIT = 400 * MIB;
const EVENT_LIMIT = 32 * MIB;
/** For all the events of one command, and so for its answer. */
const ANSWER_LIMIT = 64 * MIB;

const formatBytes = (bytes: number) => (bytes < MIB ? `${bytes} bytes` : `${Math.round(bytes / MIB)} MiB`);

/** How large a stream may grow, and how much one command may read and write. Sizes are those of `sizeOf`. */
export class SizeLimits {
  constructor(readonly state = STATE_LIMIT) {}

  /** The refusal, if these events would break a limit. `sizes` has the size of each. */
  refusalFor(
    sender: Sender,
    loaded: LoadedStream,
    facts: readonly Fact[],
    sizes: readonly number[],
  ): Refusal | undefined {
    let total = 0;
    for (let at = 0; at < facts.length; at++) {
      const [fact, size] = [facts[at]!, sizes[at]!];
      // An undo or a redo is as large as the event that it reverses, which was allowed.
      if (size > EVENT_LIMIT && fact.kind === 'do' && !sender.privileged) {
        return refuse(
          'too_large',
          `The event would take ${formatBytes(size)} with its inverse; the limit is ${formatBytes(EVENT_LIMIT)}`,
        );
      }
      total += size;
      const tooMany = facts.length > 1 && this.tooMuch(sender, total);
      if (tooMany) return tooMany;
    }
    if (loaded.stateBytes + total > this.state) {
      const growth = facts.reduce((sum, fact) => sum + loaded.growthBy(fact), 0);
      if (growth > 0 && loaded.stateBytes + growth > this.state)
        return this.full(loaded, 'state', this.state);
    }
    const addsEntry = ({ kind, entry, scope, depth = Infinity }: Fact) => {
      if (kind !== 'do' || entry === undefined) return false;
      const { undo, redo } = loaded.model.history(scope!);
      return !redo.size && undo.recent.length < depth && !undo.older;
    };
    const limit = this.state / 2;
    return loaded.historyBytes > limit && facts.some(addsEntry)
      ? this.full(loaded, 'histories', limit)
      : undefined;
  }

  /** The entry of a group always stays in memory, so commands are not grouped while the histories are full. */
  mayGroup({ historyBytes }: LoadedStream): boolean {
    return historyBytes <= this.state / 2;
  }

  /** The refusal for a command that makes, or has to read, several events of this size in all. */
  tooMuch({ privileged }: Sender, bytes: number): Refusal | undefined {
    const limit = privileged ? Math.max(this.state, ANSWER_LIMIT) : ANSWER_LIMIT;
    if (bytes <= limit) return undefined;
    return refuse(
      'too_large',
      `One command's events may take ${formatBytes(limit)} in all; take fewer steps at once`,
    );
  }

  private full({ stream }: LoadedStream, what: string, limit: number): Refusal {
    return refuse(
      'too_large',
      `The ${what} of ${stream} would pass the limit of ${formatBytes(limit)}; the operator can raise TURNBACK_STATE_LIMIT`,
    );
  }
}
