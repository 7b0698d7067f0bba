/**
 * The replica of a stream that was opened with `sync: 'queries'`. The server sends it records and histories,
 * not events. It predicts what its records allow, and leaves the rest to the server.
 */
import {
  byRecord,
  isRefusal,
  keysOf,
  patched,
  pathOf,
  scopeOf,
  type ClientModel,
  type Command,
  type Fact,
  type JsonObject,
  type Kind,
  type Refusal,
  type SavedHistory,
  type SavedModel,
} from '#engine';
import type { Rows } from '#protocol';
import { RECENT, Replica, type Checkpoint } from './replica.js';
import type { SeenRecorder } from './seen-recorder.js';

/** How many of the records that it has changed a replica remembers. */
const CHANGED = 1000;

export class PartialReplica extends Replica {
  /**
   * By path, the records that its latest predictions left. An action often moves a record out of its
   * window, as archiving does, and the undo should still show at once.
   */
  private readonly changed = new Map<string, JsonObject>();

  protected override load(saved: ClientModel): void {
    super.load(saved);
    this.model.partial = true;
  }

  /** Sets or removes a confirmed record. */
  put(path: string, after: JsonObject | undefined): void {
    const [collection = '', id = ''] = keysOf(path);
    this.model.suppose([{ collection, id, before: undefined, after }], []);
    this.view.touch([{ path }]);
  }

  putHistory(scope: string, history?: SavedHistory, marks?: SavedModel['marks']): void {
    this.model.setHistory(scope, history, marks);
  }

  /** Takes on the position that a frame brings it to. */
  moveTo({ seq, hash, history, summaries, committed, commands = committed ?? [], declarations }: Rows): void {
    if (committed) {
      this.model.declare(declarations, 0);
      [this.summaries, this.recent] = [new Map(), []];
      this.changed.clear();
    }
    [this.cursor, this.model.seq] = [{ seq, hash }, seq];
    this.describe(history, summaries);
    this.recent = [...this.recent, ...commands].slice(-RECENT - commands.length);
  }

  /** All of the confirmed state but its records and histories. */
  override checkpoint(): Checkpoint {
    const { seq, schema } = this.model;
    return super.checkpoint({ seq, declarations: schema.declarations, state: {}, histories: [] });
  }

  /** Where args pick the history, it holds only those that its user has acted in. */
  override knowsScope(kind: Kind | undefined, args: JsonObject): boolean {
    const { undo, redo } = this.history(kind, args);
    return super.knowsScope(kind, args) && (undo + redo > 0 || !Object.keys(args).length);
  }

  override predict(
    kind: Kind | undefined,
    command: Command,
    now: string,
    recorder?: SeenRecorder,
  ): Fact[] | Refusal | undefined {
    const isMove = command.type.startsWith('history.');
    if (isMove) this.bringBack(kind, command);
    const decided = super.predict(kind, command, now, recorder);
    if (Array.isArray(decided) && decided.length) {
      for (const { collection, id } of byRecord(decided.at(-1)!.writes)) {
        const [path, record] = [pathOf(collection, id), this.model.get(collection, id)];
        // A record that it seems to create may exist already, and be nothing like this.
        const isKnown = this.changed.delete(path) || this.get(collection, id);
        if (record && isKnown) this.changed.set(path, record);
        if (this.changed.size > CHANGED) this.changed.delete(this.changed.keys().next().value!);
      }
      return decided;
    }
    if (!decided || isMove) return undefined;

    // On all the records it may well make an entry, and the next undo must name that one.
    const entry = super.predict(
      kind!.prediction.entryOnly(kind!, command.type),
      { ...command, expect: undefined },
      now,
    );
    return isRefusal(entry) && entry.code === 'forbidden' ? entry : undefined;
  }

  /** A rule may fail only for lack of a record, so an undo is blocked for certain only by a changed value. */
  protected override isUnsure(decided: Fact[] | Refusal): boolean {
    const isDoubtful = ({ skipped }: Fact) => skipped?.some(({ reason }) => reason === 'invalid');
    return isRefusal(decided) || decided.some(isDoubtful) || super.isUnsure(decided);
  }

  /** Puts back, as a prediction, the records of an undo's or a redo's entry that have left their windows. */
  private bringBack(kind: Kind | undefined, { args }: Command): void {
    const { undo, redo } = this.folded.history(scopeOf(kind, this.caller, args as JsonObject));
    const target = [...undo.recent, ...redo.recent].find(({ entry }) => entry === (args as JsonObject).entry);
    // The record has these writes already, and a text's edit must not be made twice.
    for (const record of byRecord(target?.writes.filter(({ op }) => op !== 'edit') ?? [])) {
      const { collection, id } = record;
      const last = this.changed.get(pathOf(collection, id));
      if (last && !this.model.get(collection, id)) this.suppose(collection, id, patched(last, record));
    }
  }
}
