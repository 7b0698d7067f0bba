import type { RawState } from '../event.js';
import type { Model, ModelHooks } from '../model.js';
import { byRecord, isTextEdit, type Patch, type RecordOps } from '../patch.js';
import type { IndexDefinition } from '../record-index.js';
import { SteppedIndex, SteppedReferrers, type BeforeWork, type IndexWork } from './indexes.js';
import { partsOf } from './patch-parts.js';
import { growable, listOf, listState, listedCount, noteRecord, stateOf } from './record-lists.js';
import type { Steps } from './steps.js';

type Records = RawState[string];

/** A collection with fewer records is indexed at once. */
const MANY_RECORDS = 2000;

/** How many changed records an index may have to catch up with. */
const MOST_UNREAD = 100_000;

/** `byRecord`, a part at a time. The entry of a group, and a migrated one, may have its edits of texts last. */
function* byRecordLazily(patch: Patch): Generator<RecordOps> {
  for (const part of patch.some(isTextEdit) ? [patch] : partsOf(patch)) yield* byRecord(part);
}

/** Stops a read, which is run again once its index is built. It is no fault of the code that it passes through. */
export class IndexNotReady extends Error {}

/** Makes a server's model of a large stream list its collections, and build its indexes in steps. */
export class LargeState implements ModelHooks {
  readonly byRecord = byRecordLazily;
  readonly changed = noteRecord;
  private beforeWork?: BeforeWork;
  private readonly copies = new WeakMap<Records, Records>();

  constructor(private readonly model: Model) {
    model.hooks = this;
    model.dropIndexes();
  }

  /** How many entries its collections and their indexes have in all. */
  get entries(): number {
    const { state, indexes, referrerIndexes } = this.model;
    const countOf = (name: string) => (state[name] && listedCount(state[name])) ?? 0;
    let entries = 0;
    for (const name in state) entries += countOf(name) * (1 + (referrerIndexes.get(name)?.size ?? 0));
    for (const { of } of indexes.keys()) entries += countOf(of);
    return entries;
  }

  /** Frees the indexes that have gone unread through very many changes. They are built again when they are read. */
  dropUnreadIndexes(): void {
    const { indexes } = this.model;
    for (const { definition, touched } of indexes.values())
      if (touched.size > MOST_UNREAD) indexes.delete(definition);
  }

  /** Replaces the collections that have become very large. An index holds its collection, which then has to stay. */
  makeGrowable(): void {
    const { state, indexes, referrerIndexes } = this.model;
    if (!indexes.size && !referrerIndexes.size)
      for (const name in state) state[name] = growable(state[name]!);
  }

  /** Copies the collections of a baseline, which the model is about to start again from. */
  *copyAhead(baseline: RawState): Steps {
    for (const [name, copy] of Object.entries(yield* stateOf(listState(baseline))))
      this.copies.set(baseline[name]!, copy);
  }

  takeCopy(records: Records): Records | undefined {
    const copy = this.copies.get(records);
    this.copies.delete(records);
    return copy;
  }

  idsOf(records: Records): readonly string[] {
    return listOf(records).ids;
  }

  newIndex(definition: IndexDefinition, records: Records): SteppedIndex {
    return new SteppedIndex(definition, records, this.beforeWorkOn(records));
  }

  newReferrers(field: string, records: Records = {}): SteppedReferrers {
    return new SteppedReferrers(field, records, this.beforeWorkOn(records));
  }

  /**
   * Runs `read`, which must change nothing, but stops it if an index that it uses needs long work, and returns that
   * work instead. It doesn't stop for what is in `done`: a read's own trial edits may put an index behind each time.
   */
  attempt<T>(read: () => T, done: readonly IndexWork[] = []): T | { readonly indexWork: IndexWork } {
    let indexWork: IndexWork | undefined;
    this.beforeWork = (work) => {
      if (done.some(({ index, group }) => index === work.index && group === work.group)) return;
      indexWork ??= work;
      throw new IndexNotReady();
    };
    try {
      // The error may have been caught on its way.
      const result = read();
      return indexWork ? { indexWork } : result;
    } catch (error) {
      if (indexWork) return { indexWork };
      throw error;
    } finally {
      this.beforeWork = undefined;
    }
  }

  /** The same for a read in steps, which must not throw. */
  *attemptSteps<T>(
    steps: Steps<T>,
    done?: readonly IndexWork[],
  ): Steps<T | { readonly indexWork: IndexWork }> {
    for (;;) {
      const step = this.attempt(() => steps.next(), done);
      if ('indexWork' in step) {
        // It still has its trial edits to take back.
        yield* steps;
        return step;
      }
      if (step.done) return step.value;
      yield;
    }
  }

  /** The result of such a read, after the steps of any work on indexes that it needs. */
  *withIndexes<T>(read: () => T): Steps<T> {
    for (const done: IndexWork[] = []; ;) {
      const tried = this.attempt(() => ({ result: read() }), done);
      if ('result' in tried) return tried.result;
      done.push(tried.indexWork);
      yield* tried.indexWork.steps;
    }
  }

  private beforeWorkOn(records: Records): BeforeWork {
    return (work) => (listedCount(records) ?? 0) >= MANY_RECORDS && this.beforeWork?.(work);
  }
}
