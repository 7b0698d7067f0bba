import { audiencesOf, type Known, type Timeline } from '#audit';
import {
  audienceOf,
  deepFreeze,
  own,
  pathOf,
  targetsOf,
  type AccessTracker,
  type Fact,
  type JsonObject,
  type Removal,
  type Trace,
} from '#engine';

function unknown(): never {
  throw new Error('The erasure did not keep this value');
}

/** A record whose withheld fields throw when they are read. A rule that throws denies. */
function recordOf([fields, withheld = []]: Known): JsonObject | undefined {
  if (!fields) return undefined;
  const record = { ...deepFreeze(fields) };
  for (const field of withheld) Object.defineProperty(record, field, { enumerable: true, get: unknown });
  // It is frozen already, so that freezing it reads nothing.
  return Object.freeze(record);
}

/** Who could read the records of the events that outlast a person's erasure, from the `audiences` in its event. */
export class ErasedPast {
  readonly seq: number;
  private readonly versions: readonly (JsonObject | undefined)[];
  private readonly timelines: ReadonlyMap<string, Timeline>;

  constructor(
    private readonly tracker: AccessTracker,
    erasure: Fact,
  ) {
    const { versions, records } = audiencesOf(tracker.kind, erasure);
    [this.seq, this.versions, this.timelines] = [erasure.seq, versions.map(recordOf), new Map(records)];
  }

  /** Undefined if it can't be told. */
  traceOf(event: Fact): Trace | undefined {
    const { seq, joins = event.group === undefined ? undefined : seq } = event;
    const mentions = this.tracker.ruledIn(event).map(({ collection, id }) => ({
      collection,
      id,
      was: this.audienceAt(seq - 1, collection, id),
      is: this.audienceAt(seq, collection, id),
    }));
    const isUnknown = mentions.some(({ was, is }) => (was ?? is) === undefined);
    if (isUnknown || (mentions.length && event.type === 'stream.migrate')) return undefined;
    return { mentions, sources: targetsOf(event), group: joins };
  }

  /** Set if the record was absent at the erasure, because an event had removed it. */
  removalOf(collection: string, id: string): Removal | undefined {
    const [seq, version] = this.timelines.get(pathOf(collection, id))?.at(-1) ?? [];
    const last = version === null ? this.versionAt(seq! - 1, collection, id) : undefined;
    if (last === undefined) return undefined;
    const was = this.audienceAt(seq! - 1, collection, id);
    const via = this.tracker.kind.readRules!.get(collection);
    const followed =
      was && typeof via === 'object'
        ? { collection: via.target, id: own(this.versions[last]!, via.field) as string }
        : undefined;
    return { seq: seq!, was, followed };
  }

  /** Who could read a record after an event. Undefined if it was absent. */
  audienceAt(seq: number, collection: string, id: string) {
    const { kind } = this.tracker;
    const get = (...key: [string, string]) => {
      const version = this.versionAt(seq, ...key);
      return version === undefined ? undefined : (this.versions[version] ?? unknown());
    };
    try {
      return audienceOf(kind, { get }, kind.version, collection, id);
    } catch {
      return false;
    }
  }

  /** A record's place in `versions`, unless it was absent. */
  private versionAt(seq: number, collection: string, id: string): number | undefined {
    const [, version] = this.timelines.get(pathOf(collection, id))?.findLast(([from]) => from <= seq) ?? [];
    return version ?? undefined;
  }
}
