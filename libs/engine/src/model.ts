import type { Fact, RawState, Role } from './event.js';
import type { Declarations } from './fields/field.js';
import { NO_SCHEMA, type DeclaredAt } from './fields/schema.js';
import { joined } from './group.js';
import {
  NO_HISTORY,
  advance,
  loadHistory,
  openEntry,
  saveHistory,
  type History,
  type SavedHistory,
} from './history.js';
import type { Journal } from './journal.js';
import { bare, equal, type JsonObject } from './json.js';
import { Marks, type SavedMarks } from './marks.js';
import { byRecord, patched, type Edit, type Patch, type RecordOps } from './patch.js';
import { plainRevertOf, type PlainRevert } from './plain-reverts.js';
import type { IndexDefinition, RecordIndex } from './record-index.js';
import type { Referrers } from './referrers.js';
import type { SavedTexts, Texts } from './text/texts.js';

/** A model as JSON: what a snapshot holds. */
export interface SavedModel {
  readonly seq: number;
  readonly state: RawState;
  readonly histories: readonly (readonly [scope: string, history: SavedHistory])[];
  readonly declarations?: Declarations;
  readonly declaredAt?: number;
  readonly earlierDeclarations?: readonly DeclaredAt[];
  readonly marks?: SavedMarks;
  readonly plainReverts?: readonly PlainRevert[];
  readonly texts?: SavedTexts;
}

/** A model as a client stores it. Without the kind, a client folds only the state. */
export interface ClientModel extends SavedModel {
  /** In place of the histories: an earlier model without its state, the events since, and their size. `null` if they are lost. */
  readonly unfolded?: { readonly from: SavedModel; readonly events: Fact[]; size: number } | null;
}

type Records = RawState[string];

/** How a server's model differs once its state is large: see `large/`. */
export interface ModelHooks {
  readonly byRecord: (patch: Patch) => Iterable<RecordOps>;
  changed(records: Records, id: string, record: JsonObject | undefined): void;
  takeCopy(records: Records): Records | undefined;
  idsOf(records: Records): readonly string[];
  newIndex(definition: IndexDefinition, records: Records): RecordIndex;
  newReferrers(field: string, records?: Records): Referrers;
}

/**
 * A stream's state and histories: the fold of its events. It runs no action code, so it can replay
 * a log of any kind.
 *
 * Collections change in place, which keeps an event's cost to the records that it touches. Records
 * and histories are replaced, never changed, so a reference to one stays true.
 */
export class Model {
  seq = 0;
  state = bare<RawState>();
  /** What its fields mean, as the log last declared. */
  schema = NO_SCHEMA;
  marks = new Marks();
  plainReverts: PlainRevert[] = [];
  /** Set on a client that holds only some of the records. One that is missing may then exist. */
  partial = false;
  /** Set by `modelWithTexts`, so that a client that has no use for it leaves its code out. */
  texts?: Texts;
  declare hooks?: ModelHooks;
  histories = new Map<string, History>();
  /** Those that `rowsOf` has built. */
  readonly indexes = new Map<IndexDefinition, RecordIndex>();
  /** Those that `referrersOf` has built, by collection and field. */
  readonly referrerIndexes = new Map<string, Map<string, Referrers>>();

  constructor(saved?: SavedModel) {
    if (!saved) return;
    this.seq = saved.seq;
    this.load(saved.state, saved);
  }

  private load(state: RawState, saved: Omit<SavedModel, 'seq' | 'state'>): void {
    this.reset(state);
    for (const earlier of saved.earlierDeclarations ?? []) this.declare(...earlier);
    if (saved.declarations) this.declare(saved.declarations, saved.declaredAt ?? 0);
    this.plainReverts = [...(saved.plainReverts ?? [])];
    this.resetHistories(saved.histories, saved.marks);
  }

  resetHistories(histories: SavedModel['histories'], marks: SavedModel['marks']): void {
    this.histories = new Map(histories.map(([scope, history]) => [scope, loadHistory(history)]));
    this.marks = new Marks(marks);
  }

  /** The model as JSON. It shares the live collections, so serialise it before the next event. */
  save(): SavedModel {
    const histories = [...this.histories].map(([scope, history]) => [scope, saveHistory(history)] as const);
    return { ...this.saveSmallParts(), state: this.state, histories, texts: this.texts?.save() };
  }

  /** The same without its state, histories and texts. */
  saveSmallParts(): Omit<SavedModel, 'state' | 'histories'> {
    const { declarations, declaredAt, previous } = this.schema;
    return {
      seq: this.seq,
      declarations,
      declaredAt,
      earlierDeclarations: previous && this.schema.earlier(),
      marks: this.marks.save(),
      plainReverts: this.plainReverts.length ? [...this.plainReverts] : undefined,
    };
  }

  /**
   * Folds in the next event, which its history holds as `entry`, and returns the records that it changed. With a
   * journal, `rewind` can take it back. With `inParts`, the caller goes on to `write` it and move its marks.
   */
  apply(event: Fact, journal?: Journal, entry = event, inParts = false): Edit[] {
    const { seq, state, histories, schema, marks, plainReverts, texts } = this;
    journal?.push(() => (this.seq = seq));
    this.seq = event.seq;

    const start = event.baseline ?? (event.collections && emptyState(event.collections));
    if (start) {
      journal?.push(() => {
        Object.assign(this, { state, histories, schema, marks, plainReverts, texts });
        this.dropIndexes();
      });
      const survivors = event.survivors as SavedModel | undefined;
      this.texts = undefined;
      this.load(start, survivors ?? { histories: [] });
      this.texts = texts?.startingAt(event.seq, survivors?.texts);
    }
    if (event.declarations && !equal(event.declarations, start && this.schema.declarations))
      this.declare(event.declarations, event.seq, journal);
    if (event.marks && !inParts) this.marks.move(event.marks, journal);
    const revert = plainRevertOf(event);
    if (revert) {
      journal?.push(() => this.plainReverts.pop());
      this.plainReverts.push(revert);
    }
    const edits = inParts ? [] : this.write(event, journal);
    if (event.scope !== undefined && !event.erased) this.advanceHistory(event.scope, entry, journal);
    return edits;
  }

  /** Makes an event's writes, and returns the records that they changed. */
  write(event: Fact, journal?: Journal): Edit[] {
    if (this.schema.texts.size) this.texts?.apply(event, journal);
    const edits: Edit[] = [];
    try {
      for (const record of byRecord(event.writes)) {
        const { collection, id } = record;
        if (id === '' || !this.state[collection]) this.addCollection(collection, journal);
        if (id === '') continue;
        const before = this.get(collection, id);
        const edit = { collection, id, before, after: patched(before, record) };
        edits.push(edit);
        this.set(collection, id, edit.after);
      }
    } finally {
      journal?.push(() => this.takeBack(edits));
    }
    return edits;
  }

  /** Puts records back as they were before these edits, of which each has one. It takes less memory than a journal. */
  takeBack(edits: Iterable<Edit>): void {
    for (const { collection, id, before } of edits) this.set(collection, id, before);
  }

  /** Takes on the declarations of the event `seq`. They hold for that event too. */
  declare(declarations: Declarations | undefined, seq: number, journal?: Journal): void {
    const { schema } = this;
    journal?.push(() => (this.schema = schema));
    this.schema = schema.next(declarations, seq);
    this.texts?.declare(schema, seq, journal);
  }

  get(collection: string, id: string): JsonObject | undefined {
    return this.state[collection]?.[id];
  }

  role(user: string): Role | undefined {
    return this.get('members', user)?.role as Role | undefined;
  }

  history(scope: string): History {
    return this.histories.get(scope) ?? NO_HISTORY;
  }

  /** Replaces a history, and the marks of its entries, with a copy from another model. */
  setHistory(scope: string, history?: SavedHistory, marks: SavedMarks = []): void {
    this.histories.set(scope, history ? loadHistory(history) : NO_HISTORY);
    for (const [key, mark] of marks) this.marks.move({ [key]: [null, mark] });
  }

  /** Makes these edits, until the journal is rewound. */
  suppose(edits: readonly Edit[], journal?: Journal): void {
    for (const { collection, id, after } of edits) this.set(collection, id, after, journal);
  }

  private reset(state: RawState): void {
    this.state = bare();
    for (const [name, records] of Object.entries(state))
      this.state[name] = this.hooks?.takeCopy(records) ?? bare(records);
    this.schema = NO_SCHEMA;
    this.dropIndexes();
  }

  dropIndexes(): void {
    this.indexes.clear();
    this.referrerIndexes.clear();
  }

  private advanceHistory(scope: string, event: Fact, journal?: Journal): void {
    const before = this.histories.get(scope);
    journal?.push(() => (before ? this.histories.set(scope, before) : this.histories.delete(scope)));
    // A client holds no history but its own, so it may lack the entry that an event joins.
    const open = event.joins && before && openEntry(before);
    this.histories.set(scope, advance(before ?? NO_HISTORY, open ? joined(this.schema, open, event) : event));
  }

  private addCollection(name: string, journal?: Journal): Records {
    journal?.push(() => {
      delete this.state[name];
      this.indexes.clear();
    });
    return (this.state[name] = bare());
  }

  private set(collection: string, id: string, record: JsonObject | undefined, journal?: Journal): void {
    const records = this.state[collection] ?? this.addCollection(collection, journal);
    const before = records[id];
    journal?.push(() => this.set(collection, id, before));
    if (record) records[id] = record;
    else delete records[id];
    this.hooks?.changed(records, id, record);
    for (const index of this.indexes.values()) if (index.definition.of === collection) index.touched.add(id);
    this.referrerIndexes.get(collection)?.forEach((index) => index.update(id, before, record));
  }
}

/** The state at `seq` 0. */
export function emptyState(collections: readonly string[]): RawState {
  return Object.fromEntries(collections.map((name) => [name, {}]));
}
