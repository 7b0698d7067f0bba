/**
 * What a stream's log says about its text fields, beyond their values. Like the rest of a model, it is a fold.
 *
 * A path holds one text at a time. A write other than an `edit`, to the field or its record, ends that text and
 * starts another, unless it takes back the write that ended an earlier one: then that one returns.
 */
import type { Fact, RawState } from '../event.js';
import type { Schema } from '../fields/schema.js';
import { isGroup } from '../group.js';
import type { Journal } from '../journal.js';
import { equal, own, type JsonObject } from '../json.js';
import { byRecord, keysOf, patched, pointerOf, valueAt, type Draft, type Edit } from '../patch.js';
import { refuse, type Refusal } from '../refusal.js';
import { Characters, isShown, nextStamp, type Run, type Stamp, type Toggles } from './characters.js';
import {
  insertionsOf,
  textOf,
  type TakenBack,
  type TextCause,
  type TextChange,
  type TextEditArgs,
} from './edits.js';
import { editsBetween } from './rewrite.js';

interface Text {
  /** The events that put it at its path and took it away. */
  readonly toggles: Toggles;
  /** Absent until it is first edited. */
  readonly characters?: Characters;
}

export interface SavedTexts {
  /** Nothing is known of the time before this event. */
  readonly from: number;
  /** By `/collection/field`: the last event before the field was declared as text. */
  readonly declared?: Readonly<Record<string, number>>;
  readonly byPath?: readonly SavedPath[];
}

type SavedPath = readonly [path: string, texts: [toggles: Toggles, runs?: Run[]][]];

type Written = Pick<Fact, 'seq' | 'joins' | 'writes' | 'inverse' | 'textCauses'>;

/** What it reads of its model. */
interface Records {
  readonly seq: number;
  readonly schema: Schema;
  readonly state: RawState;
  get(collection: string, id: string): JsonObject | undefined;
}

/** The cause of a write that takes back a history entry or an event. */
const causeFor = (target: Fact): TakenBack =>
  isGroup(target) ? { group: target.joins! } : { takesBack: [target.seq] };

/** The characters after an edit with this cause, or why it doesn't fit them. */
export function changed(characters: Characters, cause: TextCause, stamp: Stamp): Characters | string {
  return 'base' in cause
    ? characters.edit(cause.base, cause.edits, stamp)
    : takenBack(characters, cause, stamp);
}

function takenBack(characters: Characters, cause: TakenBack, stamp = nextStamp(characters)): Characters {
  return 'group' in cause
    ? characters.takeBack(cause.group, true, stamp)
    : characters.takeBackAll(cause.takesBack, stamp);
}

/** A text that what `cause` takes back had ended: as it was just then, and with the rest of that taken back too. */
function returning(text: Text, cause: TakenBack, stamp?: Stamp) {
  const isCause = ([seq, group]: Stamp) =>
    'group' in cause ? group === cause.group : cause.takesBack.includes(seq);
  const [end] = text.toggles.find((toggle, at) => at % 2 && isCause(toggle)) ?? [];
  if (!end) return [];
  const atEnd = text.characters?.asOf(end - 1, stamp ?? nextStamp(text.characters));
  const earlier = 'group' in cause ? cause : { takesBack: cause.takesBack.filter((seq) => seq < end) };
  return { text, atEnd, characters: atEnd && takenBack(atEnd, earlier, stamp) };
}

export class Texts {
  readonly from: number;
  private declared: Readonly<Record<string, number>>;
  /** It lacks a path whose only text has never been edited. */
  private readonly byPath = new Map<string, readonly Text[]>();

  constructor(
    private readonly model: Records,
    { from, declared = {}, byPath = [] }: SavedTexts = { from: 0 },
  ) {
    [this.from, this.declared] = [from, declared];
    for (const saved of byPath) this.load(saved);
  }

  load([path, texts]: SavedPath): void {
    this.byPath.set(
      path,
      texts.map(([toggles, runs]) => ({ toggles, characters: runs && Characters.from(runs) })),
    );
  }

  /** The same model's texts from an event on: those that survive it, or else all started afresh. */
  startingAt(from: number, survivors: SavedTexts = { from }): Texts {
    return new Texts(this.model, survivors);
  }

  save(): SavedTexts | undefined {
    const saved = this.saveLazily();
    return saved && { ...saved, byPath: [...saved.byPath] };
  }

  /** The same, with each path's texts made when they are read. Later events don't affect it. */
  saveLazily(): (Omit<SavedTexts, 'byPath'> & { byPath: Iterable<SavedPath> }) | undefined {
    if (!this.model.schema.texts.size) return undefined;
    const saved = ({ toggles, characters }: Text): [Toggles, Run[]?] =>
      characters ? [toggles, characters.runs()] : [toggles];
    const [paths, texts] = [[...this.byPath.keys()], [...this.byPath.values()]];
    function* each(): Generator<SavedPath> {
      for (const [at, path] of paths.entries()) yield [path, texts[at]!.map(saved)];
    }
    return { from: this.from, declared: this.declared, byPath: { [Symbol.iterator]: each } };
  }

  /** The text at a path, according to its characters. */
  valueAt(path: string): string {
    return this.charactersOf(path, this.current(path)).value();
  }

  /** Follows the model from one schema to the one that the event `seq` declares. */
  declare(before: Schema, seq: number, journal?: Journal): void {
    const { declared, model } = this;
    journal?.push(() => (this.declared = declared));
    for (const [collection, fields] of model.schema.texts) {
      for (const field of fields.filter((each) => !before.isText(collection, each)))
        this.declared = { ...this.declared, [pointerOf([collection, field])]: seq - 1 };
    }
    for (const path of this.byPath.keys()) {
      const [collection, , field] = keysOf(path);
      if (!model.schema.isText(collection!, field!)) this.set(path, undefined, journal);
    }
  }

  /** Folds in an event, before the model's state does. */
  apply({ seq, joins = seq, writes, inverse, textCauses }: Written, journal?: Journal): void {
    // A permanent change is no part of what its group's undo takes back.
    const undoable = new Set(inverse.map(({ path }) => path));
    for (const record of byRecord(writes)) {
      const { collection, id, ops } = record;
      const fields = id === '' ? undefined : this.model.schema.texts.get(collection);
      for (const field of fields ?? []) {
        const op = ops.find((each) => (each.field ?? field) === field)?.op;
        if (!op) continue;
        const path = pointerOf([collection, id, field]);
        const [cause, stamp] = [textCauses?.[path], [seq, undoable.has(op.path) ? joins : 0] as const];
        if (op.op === 'edit') {
          this.applyEdit(path, cause ?? { base: seq - 1, edits: op.edits }, stamp, journal);
        } else {
          const before = this.model.get(collection, id);
          const after = patched(before, record);
          this.replace(path, before, after && textOf(after[field]), cause, stamp, journal);
        }
      }
    }
  }

  /** What a `text.edit` comes to now. Undefined if the path has held another text since its base. */
  edit({ path, base, edits }: Omit<TextEditArgs, 'label'>): TextChange | Refusal | undefined {
    const text = this.current(path);
    if (!isShown(text.toggles, base)) return undefined;
    const before = this.charactersOf(path, text);
    const after = before.edit(base, edits, nextStamp(before));
    if (typeof after === 'string') return refuse('invalid', `The edits of ${path} ${after}`);
    const change = after.since(before);
    const isPlain = base >= before.last && equal(change.edits, edits);
    return isPlain ? change : { ...change, cause: { base, edits } };
  }

  /** The characters of the text at a path, if it has been edited, and is the text that was there after the event `seq`. */
  charactersSince(path: string, seq: number): Characters | undefined {
    const { toggles, characters } = this.current(path);
    return isShown(toggles, seq) ? characters : undefined;
  }

  /** The refusal of a `text.edit` whose text has been replaced. It gives back what was typed. */
  startedAfresh({ path, base, edits }: TextEditArgs): Refusal {
    const typed = insertionsOf(edits).join(' ');
    return refuse(
      'conflict',
      `${path} is no longer the text that it was after event ${base}. Not saved: “${typed}”`,
    );
  }

  /** Stores each new value of a text as edits that keep the words that stay, unless its action chose another value for undo to write. */
  rewrite(drafts: readonly Draft[]): void {
    for (const draft of drafts) {
      const { collection, id, before, after, restored } = draft;
      for (const field of (before && after && this.model.schema.texts.get(collection)) ?? []) {
        const [old, value, undone] = [before, after, restored].map((record) => record && own(record, field));
        const isRewritten = typeof old === 'string' && typeof value === 'string' && old !== value;
        if (draft.texts?.[field] || !isRewritten || (undone !== old && undone !== value)) continue;
        const path = pointerOf([collection, id, field]);
        const change = this.edit({ path, base: this.model.seq, edits: editsBetween(old, value) });
        draft.texts = { ...draft.texts, [field]: change as TextChange };
      }
    }
  }

  /** What is left to take back of a target's edits. Undefined if the path holds another text now. */
  takeBack(path: string, target: Fact): TextChange | undefined {
    const text = this.current(path);
    return text.characters && isShown(text.toggles, target.seq)
      ? this.changeBy(path, causeFor(target))
      : undefined;
  }

  /** What taking back these events does to the text that is at a path. */
  changeBy(path: string, cause: TakenBack): TextChange {
    const before = this.charactersOf(path, this.current(path));
    return { ...takenBack(before, cause).since(before), cause };
  }

  /** An edit that takes a target back, with the texts that return because the target had ended them. */
  withReturning(edit: Edit, target: Fact): Edit {
    const { collection, id, before } = edit;
    const cause = causeFor(target);
    for (const field of (edit.after && this.model.schema.texts.get(collection)) ?? []) {
      const value = textOf(edit.after![field]);
      if (edit.texts?.[field] || (before && textOf(before[field]) === value)) continue;
      const found = this.ended(pointerOf([collection, id, field]))
        .flatMap((text) => returning(text, cause))
        .find(({ atEnd }) => (atEnd?.value() ?? value) === value);
      if (!found) continue;
      // A group may have edited the text before it removed it.
      const earlier = found.characters?.value() ?? value;
      const after = earlier === value ? edit.after : { ...edit.after, [field]: earlier };
      edit = { ...edit, after, texts: { ...edit.texts, [field]: { edits: [], inverse: [], cause } } };
    }
    return edit;
  }

  private applyEdit(path: string, cause: TextCause, stamp: Stamp, journal?: Journal): void {
    const text = this.current(path);
    const characters = changed(this.charactersOf(path, text), cause, stamp);
    if (typeof characters === 'string') throw new Error(`The edits of ${path} ${characters}`);
    this.set(path, [...this.ended(path), { toggles: text.toggles, characters }], journal);
  }

  /** Ends the text of the record `before`, and starts one with `value`. Either is absent if the record is. */
  private replace(
    path: string,
    before: JsonObject | undefined,
    value: string | undefined,
    cause: TextCause | undefined,
    stamp: Stamp,
    journal?: Journal,
  ): void {
    if (!before && !this.byPath.has(path)) return;
    const texts = this.ended(path);
    const old = before && this.current(path);
    if (old && (old.characters ?? value === undefined))
      texts.push({ ...old, toggles: [...old.toggles, stamp] });
    if (value === undefined) return this.set(path, texts, journal);

    const found = texts
      .flatMap((text) => (cause && !('base' in cause) ? returning(text, cause, stamp) : []))
      .find(({ characters }) => (characters?.value() ?? value) === value);
    const next = { toggles: [...(found?.text.toggles ?? []), stamp], characters: found?.characters };
    this.set(path, [...texts.filter((text) => text !== found?.text), next], journal);
  }

  private current(path: string): Text {
    const text = this.byPath.get(path)?.at(-1);
    if (text && isShown(text.toggles)) return text;
    const [collection, , field] = keysOf(path);
    return { toggles: [[Math.max(this.from, this.declared[pointerOf([collection!, field!])] ?? 0), 0]] };
  }

  private ended(path: string): Text[] {
    return this.byPath.get(path)?.filter(({ toggles }) => !isShown(toggles)) ?? [];
  }

  private charactersOf(path: string, { characters }: Text): Characters {
    return characters ?? Characters.from(textOf(valueAt(this.model.state, path)));
  }

  private set(path: string, texts: readonly Text[] | undefined, journal?: Journal): void {
    const before = this.byPath.get(path);
    journal?.push(() => this.set(path, before));
    if (texts) this.byPath.set(path, texts);
    else this.byPath.delete(path);
  }
}
