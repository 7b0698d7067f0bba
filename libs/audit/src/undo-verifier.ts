/**
 * The second half of verification: each event means what the rules say that it must.
 *
 * The verifier folds one stream with the engine's own model, and recomputes each undo, redo and revert with
 * the engine's own guard. It has no code of the kind's, so it can't tell whether a record would have broken
 * one of the kind's rules, or how a remote worker merged a change. Those it takes on trust, and counts.
 */
import {
  EVENT_FIELDS,
  byRecord,
  entryFor,
  equal,
  holds,
  isObject,
  isTakenBack,
  pathOf,
  predatesMerging,
  restore,
  restoreAll,
  scopeOf,
  seqsOf,
  skippedAs,
  firstRedeclared,
  type Direction,
  type Edit,
  type Fact,
  type Patch,
  type Restoration,
  type SavedModel,
  type Schema,
  type Skip,
} from '#engine';
import { modelWithTexts } from '#engine/text/model';
import { covers, erasedBy, merged, type Ranges } from '#log/erased-ranges';
import { VerificationError, checkAction, checkJoin, inverseOf, sameItems } from './check-action.js';
import { unescaped } from './line.js';
import { UNCOVERED } from './link.js';

/** What could not be worked out from the log alone. */
export interface Trusted {
  /** Records that were skipped as `invalid`, where no declared reference explains it. */
  invalidSkips: number;
  /** Undos and redos that left records because of their sender's role, or the kind's access rules. */
  forbiddenUndos: number;
  fileMerges: number;
  /** Events whose action chose its own inverse. */
  inexactInverses: number;
  /** Records that a migration changed, and older events that were migrated in order to be taken back. */
  migrations: number;
}

/** A command as it was sent. */
interface Request {
  readonly type?: string;
  readonly args?: { readonly entry?: string; readonly force?: boolean; readonly seq?: number };
}

/** A place where a stream's time goes back: the server's clock was wrong before it, or from it on. */
export interface ClockJump {
  readonly stream: string;
  readonly seq: number;
  readonly from: string;
  readonly to: string;
}

export class UndoVerifier {
  /** The events that the stream's latest erasure covers. */
  erased: Ranges = [];
  private model = modelWithTexts();
  /** Set from an event whose body is missing until the next erasure. The state between is unknown, so it is taken on trust. */
  private gap?: number;
  /** The `seq` of that erasure. */
  private baseline = 0;
  private at = '';
  /** The command of the latest migration. */
  private migration?: string;
  private requestText = '{}';
  /** The few requests that undos and redos keep repeating. */
  private readonly requests = new Map<string, Request>();

  constructor(
    /** Reads an earlier event of the stream again. */
    private readonly recall: (seq: number) => Fact,
    private readonly trusted: Trusted,
    /** Absent for format 1, whose times never go back. */
    private readonly clockJumps: ClockJump[] | undefined,
  ) {}

  /** Folds in the stream's next event, or throws. `request`, still escaped, is on a command's first event. */
  apply(event: Fact, request: string | null): void {
    if (request !== null) this.requestText = request;
    if (event.at < this.at) {
      if (!this.clockJumps) throw new VerificationError('its time is before that of the event before it');
      this.clockJumps.push({ stream: event.stream, seq: event.seq, from: this.at, to: event.at });
    }
    this.at = event.at;

    if (this.gap === undefined && (event.erased || this.needsErased(event))) this.gap = event.seq;
    if (this.gap !== undefined) {
      if (!event.baseline) return;
      [this.model, this.gap] = [modelWithTexts(), undefined];
    }
    const { schema } = this.model;
    if (event.declarations) this.model.declare(event.declarations, event.seq);
    this.checkVersion(event, schema);
    if (event.baseline || event.collections || !this.model.seq) this.checkStart(event);
    else if (event.command === this.migration) this.checkMigration(event);
    else if (event.kind !== 'do') this.checkMove(event, event.kind);
    else if (event.target !== undefined || event.targets) this.checkRevert(event);
    else this.checkAction(event);
    const takesBack = (event.target ?? event.targets) !== undefined;
    if (!takesBack && (event.marks ?? event.outcome) !== undefined)
      throw new VerificationError('it has marks or an outcome, and takes nothing back');
    if (takesBack && (event.group ?? event.joins) !== undefined)
      throw new VerificationError('it is in a group, and is no action');
    if (event.joins !== undefined) checkJoin(this.model, event);
    else if (event.kind === 'do' && event.entry !== undefined && event.entry !== event.command) {
      throw new VerificationError('its entry is not the id of its command');
    }
    this.trusted.fileMerges += mergesIn(event);
    this.model.apply(event);
  }

  /** Goes on with strings in another encoding. `convert` is given JSON. */
  recode(convert: (json: string) => string): void {
    this.model = modelWithTexts(JSON.parse(convert(JSON.stringify(this.model.save()))) as SavedModel);
  }

  /** Call it after the stream's last event. */
  close(): void {
    if (this.gap !== undefined) throw new VerificationError(UNCOVERED, this.gap);
  }

  /** Whether an event takes back one from before the latest erasure, which only a later one has emptied. */
  private needsErased({ seq, target, targets = target === undefined ? [] : [target] }: Fact): boolean {
    return targets.some(
      (each) => each < this.baseline && each < seq && !covers(this.erased, each) && this.recall(each).erased,
    );
  }

  private get request(): Request {
    const { requests, requestText } = this;
    if (requests.size > 100) requests.clear();
    let request = requests.get(requestText);
    if (!request) requests.set(requestText, (request = JSON.parse(unescaped(requestText)) as Request));
    return request;
  }

  /** Only a stream's creation and an erasure may set the state outright. */
  private checkStart(event: Fact): void {
    const erases = event.type === 'stream.erase' && event.baseline && !event.writes.length;
    if (erases && event.seq > 1) {
      // The bodies that it covers count as erased, even if they are still there.
      [this.erased, this.baseline] = [erasedBy(event), event.seq];
      const [first, last] = [this.erased[0]?.[0] ?? 0, this.erased.at(-1)?.[1] ?? 0];
      if (first < 1 || last >= event.seq || !equal(merged(this.erased), this.erased))
        throw new VerificationError('its list of erased events is not one of earlier events, in order');
      return;
    }
    if (
      event.seq > 1 ||
      event.type !== 'stream.create' ||
      event.baseline ||
      event.survivors ||
      !event.collections
    ) {
      throw new VerificationError('only stream.create, as the first event, and an erasure may start a state');
    }
    this.checkAction(event);
  }

  /** Only a migration changes a stream's version, and only upwards. Nothing else changes or drops a declaration. */
  private checkVersion(event: Fact, before: Schema): void {
    const { seq, schema } = this.model;
    if ((event.kindVersion ?? 1) !== schema.version)
      throw new VerificationError(`it is not of version ${schema.version}`);
    if (!seq || schema === before) return;
    if (schema.version === before.version) {
      if (!firstRedeclared(before, schema.declarations)) return;
      throw new VerificationError('it changes or drops a declaration without a new version');
    }
    if (schema.version < before.version || event.type !== 'stream.migrate')
      throw new VerificationError('it changes the version, and is no migration to a later one');
    this.migration = event.command;
  }

  private checkMigration(event: Fact): void {
    const { type, actor, entry, target, targets, writes } = event;
    const records = byRecord(writes).filter(({ id }) => id !== '');
    const reshapes = records.every(
      ({ collection, ops }) => collection !== 'members' && ops[0]!.field !== undefined,
    );
    if (
      type !== 'stream.migrate' ||
      actor !== 'system' ||
      (entry ?? target ?? targets) !== undefined ||
      !reshapes
    )
      throw new VerificationError(
        'a migration may only add collections, and change the fields of the kind’s records',
      );
    inverseOf(this.model, event);
    this.trusted.migrations += records.length;
  }

  /** An event's target in the shape of the current version. The event says what that is, and it is taken on trust. */
  private migrated({ migratedTarget }: Fact, target: Fact): Fact {
    if (!migratedTarget) return target;
    const pathsOf = (patch: Patch) => byRecord(patch).map(({ collection, id }) => pathOf(collection, id));
    const own = new Set(pathsOf(target.inverse));
    const { writes, inverse } = migratedTarget;
    if (!this.isOlder(target) || !pathsOf(inverse).every((path) => own.has(path)))
      throw new VerificationError(
        'it migrates a target that is not of an older version, or adds records to it',
      );
    this.trusted.migrations++;
    return { ...target, writes, inverse };
  }

  private isOlder({ kindVersion = 1 }: Fact): boolean {
    return kindVersion < this.model.schema.version;
  }

  private checkAction(event: Fact): void {
    checkAction(this.model, event);
    if (event.exact === false) this.trusted.inexactInverses++;
  }

  private checkMove(event: Fact, direction: Direction): void {
    const { scope = '', target: seq = 0 } = event;
    const stack = this.model.history(scope)[direction];
    const isTop = (stack.recent.at(-1)?.seq ?? seqsOf(stack, 1)[0]) === seq;
    if (!isTop && !holds(stack, seq))
      throw new VerificationError(`seq ${seq} is not on the ${direction} stack`);
    const target = stack.recent.findLast((held) => held.seq === seq) ?? entryFor(stack, this.recall(seq));

    if (event.actor !== target.actor && scope === scopeOf(undefined, target)) {
      throw new VerificationError(`it is in the history of ${target.actor}, not of ${event.actor}`);
    }
    const { entry, type, label, redoable } = target;
    if (
      event.entry !== entry ||
      event.type !== type ||
      event.label !== label ||
      event.redoable !== redoable ||
      !equal(event.actions, target.actions)
    ) {
      throw new VerificationError(`it does not name the action of its target, seq ${seq}`);
    }
    // A kind's own command may take any entry of the stack.
    const { type: asked, args } = this.request;
    if (asked === 'history.undo' || asked === 'history.redo') {
      const named = args?.entry === undefined ? isTop : args.entry === entry;
      if (!named || !asked.endsWith(direction)) throw new VerificationError(`${asked} took the wrong entry`);
    }
    if (event.outcome === 'failed' && !isTop)
      throw new VerificationError('it used up an entry below the top');
    const isForbidden = ({ reason }: Skip) => reason === 'forbidden';
    if (event.skipped?.some(isForbidden)) this.trusted.forbiddenUndos++;
    const denied =
      event.outcome === 'failed' && event.skipped?.every(isForbidden) && skippedAs('forbidden', target);
    if (denied && denied.skipped.length === event.skipped!.length) return this.compare(event, denied);
    const whole = event.conflict === 'fail';
    // Its migration may have failed.
    const unmigrated = this.isOlder(target) && !event.migratedTarget && skippedAs('invalid', target);
    if (unmigrated && unmigrated.skipped.length && equal(unmigrated.skipped, event.skipped))
      return this.compare(event, unmigrated, true);
    const current = this.migrated(event, target);
    const expected = restore(this.model, current, event, {
      whole,
      forbidden: editsSkippedAs('forbidden', event.skipped),
      offenders: this.claimed(event.skipped),
    });
    this.compare(event, expected, isTakenBack(this.model, current));
  }

  private checkRevert(event: Fact): void {
    const seqs = event.targets ?? [event.target!];
    const targets = seqs.map((seq, i) => {
      const inOrder = seq > 0 && !covers(this.erased, seq) && seq < (seqs[i - 1] ?? event.seq);
      const target = inOrder ? this.recall(seq) : undefined;
      if (
        target?.entry === undefined ||
        predatesMerging(this.model.schema, target, { ...target, ...event.migratedTarget })
      )
        throw new VerificationError(`seq ${seq} is not an event that it could revert`);
      return target;
    });
    if (event.outcome === 'failed')
      throw new VerificationError('a revert that restores nothing makes no event');
    if (event.targets) {
      const skips = new Map<number | undefined, Skip[]>();
      for (const skip of event.skipped ?? []) {
        (skips.get(skip.target) ?? skips.set(skip.target, []).get(skip.target)!).push(skip);
      }
      const failed = new Set(event.failed);
      return this.compare(
        event,
        restoreAll(this.model, targets, event, ({ seq }) => ({
          whole: failed.has(seq),
          offenders: this.claimed(skips.get(seq)),
        })),
      );
    }
    const { type, args } = this.request;
    if (type === 'history.revert' && args?.seq !== event.target)
      throw new VerificationError('it reverted the wrong event');
    // A kind's own command may force without saying so, and then skips nothing as changed.
    const force =
      type === 'history.revert' ? args?.force : !event.skipped?.some(({ reason }) => reason === 'changed');
    this.compare(
      event,
      restore(this.model, this.migrated(event, targets[0]!), event, {
        force,
        whole: event.conflict === 'fail',
        offenders: this.claimed(event.skipped),
      }),
    );
  }

  /** Stands in for the kind's rules: the records that the event says would have broken one. */
  private claimed(skipped: readonly Skip[] | undefined) {
    const invalid = editsSkippedAs('invalid', skipped);
    if (!invalid) return undefined;
    const { trusted } = this;
    // oxlint-disable-next-line require-yield -- it takes one step
    return function* (edits: readonly Edit[]) {
      const offenders = invalid(edits);
      trusted.invalidSkips += offenders.length;
      return offenders.map((edit) => ({ edit }));
    };
  }

  private compare(event: Fact, expected: Restoration, cannotSucceed = false): void {
    const { skipped = [] } = event;
    if (!sameItems(expected.skipped, skipped)) {
      throw new VerificationError(
        `the rules skip ${listed(expected.skipped)}, but it skipped ${listed(skipped)}`,
      );
    }
    // A bulk revert of several actions is strict if any of them is, and the others may still skip.
    if (
      event.strict &&
      !cannotSucceed &&
      (event.actions?.length ?? 1) === 1 &&
      skipped.some(({ reason }) => reason !== 'forbidden')
    )
      throw new VerificationError('it skipped records where a conflict must refuse');
    if (event.outcome !== expected.outcome)
      throw new VerificationError(`its outcome should be ${expected.outcome}`);
    if (!sameItems(expected.writes, event.writes))
      throw new VerificationError('its writes are not the inverse of its target');
    if (!sameItems(expected.inverse, event.inverse)) {
      throw new VerificationError('its inverse does not restore what its writes overwrote');
    }
    if (this.model.schema.texts.size && !equal(expected.textCauses, event.textCauses))
      throw new VerificationError('it does not say which of its texts’ events it takes back');
    if (!equal(expected.marks, event.marks))
      throw new VerificationError('its marks do not say what it takes back');
  }
}

/** Picks out the edits that an event says it skipped for a reason. */
function editsSkippedAs(reason: Skip['reason'], skipped: readonly Skip[] | undefined) {
  if (!skipped?.length) return undefined;
  const paths = new Set(skipped.filter((skip) => skip.reason === reason).map(({ path }) => path));
  return (edits: readonly Edit[]) => edits.filter(({ collection, id }) => paths.has(pathOf(collection, id)));
}

function listed(skipped: readonly Skip[]): string {
  const some = skipped.slice(0, 3).map(({ path, reason }) => `${path} (${reason})`);
  return some.join(', ') + (skipped.length > 3 ? ' and more' : '') || 'nothing';
}

/** How many files were merged outside the log: an extra field of the event lists them as `{files: [{merged: true}]}`. */
function mergesIn(event: Fact): number {
  let count = 0;
  for (const field in event) {
    const value: unknown = event[field as keyof Fact];
    if (isObject(value) && !(field in EVENT_FIELDS) && Array.isArray(value.files))
      count += value.files.filter((file) => isObject(file) && file.merged).length;
  }
  return count;
}
