/**
 * A replica's model until its stream is opened with the kind. It folds only the state, since nothing can use the
 * histories yet, and so a page that has no kind leaves out the engine's fold. It keeps the events that it has applied,
 * and the kind's `modelOf` folds the histories from those.
 */
import {
  bare,
  byRecord,
  emptyState,
  patched,
  type ClientModel,
  type Edit,
  type Fact,
  type Journal,
  type JsonObject,
  type RawState,
  type SavedModel,
} from '#engine';

/** Past this much JSON it lets go of the events, and a kind that comes later gets its histories from the server. */
const MOST_UNFOLDED = 2_000_000;

export class PlainModel {
  seq: number;
  state!: RawState;
  schema!: Pick<SavedModel, 'declarations'>;
  partial = false;
  private unfolded: ClientModel['unfolded'];

  constructor(saved: ClientModel) {
    this.seq = saved.seq;
    this.start(saved);
    if (saved.unfolded !== undefined) this.unfolded = saved.unfolded;
  }

  get(collection: string, id: string): JsonObject | undefined {
    return this.state[collection]?.[id];
  }

  apply(event: Fact): void {
    const { seq, baseline, collections, declarations } = event;
    const state = baseline ?? (collections && emptyState(collections));
    if (state) this.start({ seq, state, histories: [] });
    if (declarations) this.declare(declarations);
    this.seq = seq;
    for (const record of byRecord(event.writes)) {
      const { collection, id } = record;
      this.set(collection, id, id ? patched(this.get(collection, id), record) : undefined);
    }
    if (this.unfolded?.events.push(event)) this.unfolded.size += JSON.stringify(event).length;
  }

  /** Makes these edits, until the journal is rewound. */
  suppose(edits: readonly Edit[], journal: Journal): void {
    for (const { collection, id, after } of edits) {
      const before = this.get(collection, id);
      journal.push(() => this.set(collection, id, before));
      this.set(collection, id, after);
    }
  }

  declare(declarations: SavedModel['declarations']): void {
    this.schema = { declarations };
  }

  resetHistories(histories: SavedModel['histories'], marks: SavedModel['marks']): void {
    this.unfoldFrom({ ...this.schema, seq: this.seq, histories, marks });
  }

  /** With queries, `Held` keeps the histories, and shows them again once there is a kind. */
  setHistory(): void {}

  /** Call it when the server can be asked for the histories. */
  limitUnfolded(): void {
    if (this.unfolded && this.unfolded.size > MOST_UNFOLDED) this.unfolded = null;
  }

  save(): ClientModel {
    const { seq, state, schema, unfolded } = this;
    return { ...schema, seq, state, histories: [], unfolded };
  }

  private start(saved: SavedModel): void {
    this.state = bare();
    for (const [name, records] of Object.entries(saved.state)) this.state[name] = bare(records);
    this.declare(saved.declarations);
    this.unfoldFrom(saved);
  }

  private unfoldFrom(saved: Omit<SavedModel, 'state'>): void {
    this.unfolded = { from: { ...saved, state: {} }, events: [], size: 0 };
  }

  private set(collection: string, id: string, record: JsonObject | undefined): void {
    const records = (this.state[collection] ??= bare());
    if (record) records[id] = record;
    else delete records[id];
  }
}
