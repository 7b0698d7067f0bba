/**
 * What every editor needs between its document and a text field.
 *
 * An editor can't take a change at any moment: one ends an input method's composition. So changes are held until it
 * asks for them, and what its user types meanwhile is moved past them and sent at once.
 */
import { Subscription } from 'rxjs';
import type { Moved, Pending, Stream } from '#client';
import {
  edited,
  invertEdits,
  narrowEdits,
  pointerOf,
  splitsPair,
  transformEdits,
  type Direction,
  type JsonObject,
  type TextEdit,
  type TextEdits,
} from '#engine';
import { EditLog, type Author, type LoggedRange } from './edit-log.js';
import type { UndoKeys } from './keys.js';
import { shownEdits, shownOffset, shownText, storedEdits, storedOffset } from './line-breaks.js';
import { caret, convertRange, mapOffset, mapRange, unmapOffset, type Range } from './offsets.js';

export type TextAddress = readonly [collection: string, id: string, field: string];

export interface MoveOptions {
  /** Replaces the default bindings of either direction. */
  readonly keys?: Partial<UndoKeys>;
  /** The args that the kind's scope function reads. */
  readonly scope?: JsonObject;
  /** Told of each undo and redo that the editor starts. */
  readonly onMove?: (move: Pending<Moved>, direction: Direction) => void;
}

/** A text can't hold a NUL or half a surrogate pair, which a paste may have. Each is sent as U+FFFD. */
function storable(text: string, [at, remove, insert]: TextEdit): TextEdit {
  // Some keyboards type a pair one half at a time.
  if (splitsPair(text.charAt(at - 1) + insert, 1) && at > 0)
    [at, remove, insert] = [at - 1, remove + 1, text[at - 1] + insert];
  return [at, remove, insert.replaceAll('\0', '\uFFFD').replace(/\p{Cs}/gu, '\uFFFD')];
}

/** All offsets that it takes and gives are the editor's, in which every line break is one LF. */
export class TextBinding {
  /** The field's JSON Pointer. */
  readonly path: string;
  readonly log: EditLog;

  private readonly text;
  private readonly subscription = new Subscription();
  /** The editor's text, with the line breaks that are stored. */
  private stored: string;
  /** The changes that lead from there to the field's value, in order. */
  private held: TextEdits[] = [];
  /** Counts the user's edits, undos and redos. */
  private actions = 0;
  /** The last change that came. */
  private latest?: TextEdits;

  /** `shown` is what the editor holds now. `onChange` is called when there is a new change to take. */
  constructor(
    private readonly stream: Stream,
    address: TextAddress,
    shown: string,
    private readonly onChange: () => void,
  ) {
    this.path = pointerOf(address);
    this.text = stream.text(...address);
    this.log = new EditLog(stream, this.path, this.text);
    const { value } = this.text;
    this.stored = shownText(value) === shown ? value : shown.replaceAll('\r', ' ');
    if (this.stored !== value) this.held.push([[0, shown.length, value]]);
    this.subscription.add(stream.events$.subscribe((event) => this.log.add(event)));
    this.subscription.add(this.text.edits$.subscribe((edits) => this.hold(this.narrowed(edits))));
  }

  /** Sends what the user changed in the editor. */
  edit(shown: TextEdits, group?: string): void {
    const given = storedEdits(this.stored, shown);
    let edits: TextEdits = given.map((edit) => storable(this.stored, edit));
    this.actions++;
    this.stored = edited(this.stored, given);
    // Where both insert at one place, a replacement stays with what it replaces, and typing with the caret.
    const replaces = edits.some(([, remove]) => remove);
    this.held = this.held.map((other) => {
      if (replaces) [edits, other] = transformEdits(edits, other);
      else [other, edits] = transformEdits(other, edits);
      return other;
    });
    const [before, latest] = [this.text.value, this.latest];
    void this.text.edit(edits, { group });
    // Edits that the client refuses outright, as of a missing record, never reach the value.
    if (this.latest === latest && this.text.value === before && edited(before, edits) !== before)
      this.hold(invertEdits(edits, before));
  }

  /** The held changes, which the editor must now make, in order. */
  take(): TextEdits[] {
    return this.held.splice(0).map((edits) => {
      const shown = shownEdits(this.stored, edits);
      this.stored = edited(this.stored, edits);
      return shown;
    });
  }

  /** Whether a held change is in this part of the editor's text, or at an end of it. */
  touches(from: number, to: number): boolean {
    let [start, end] = [storedOffset(this.stored, from), storedOffset(this.stored, to)];
    return this.held.some((edits) => {
      if (edits.some(([at, remove]) => at <= end && at + remove >= start)) return true;
      [start, end] = [mapOffset(start, edits, 'before'), mapOffset(end, edits, 'after')];
      return false;
    });
  }

  /**
   * Undoes or redoes. If that changes this text before the user does more, `show` is called to take the change, and
   * then to ask where the caret belongs.
   */
  move(direction: Direction, { scope, onMove }: MoveOptions, show: (where: () => Range) => void): void {
    const [action, latest] = [++this.actions, this.latest];
    const move = this.stream[direction](scope);
    const showEnd = (edits: TextEdits | undefined, locate: (end: Range) => Range) => {
      const last = edits?.at(-1);
      if (!last || action !== this.actions || this.subscription.closed) return;
      show(() => this.toEditor(locate(caret(mapOffset(last[0] + last[1], edits!, 'after')))));
    };
    // A change that came during the call is its prediction.
    if (this.latest !== latest) showEnd(this.latest, (end) => end);
    else {
      const onAnswer = ({ event }: Moved) =>
        event && showEnd(this.log.editsIn(event), (end) => this.log.current({ ...end, seq: event.seq }));
      // The client's `refusals$` reports a refusal.
      move.then(onAnswer, () => {});
    }
    onMove?.(move, direction);
  }

  /** A selection, in the form that another client can locate. */
  share(range: Range): LoggedRange {
    const stored = convertRange(range, (offset) => storedOffset(this.stored, offset));
    return this.log.logged(this.held.reduce((mapped, edits) => mapRange(mapped, edits, 'before'), stored));
  }

  locate(range: LoggedRange, owner: Author): Range {
    return this.toEditor(this.log.current(range, owner));
  }

  close(): void {
    this.subscription.unsubscribe();
  }

  /** Splits a single replacement around the passages that it keeps. */
  private narrowed(edits: TextEdits): TextEdits {
    const [at = 0, remove, insert] = edits[0] ?? [];
    if (edits.length > 1 || !remove || !insert) return edits;
    const removed = this.held.reduce<string>(edited, this.stored).slice(at, at + remove);
    const parts = narrowEdits(removed, insert, [], at);
    return parts.length > 1 ? parts : edits;
  }

  private hold(edits: TextEdits): void {
    this.held.push((this.latest = edits));
    this.onChange();
  }

  private toEditor(range: Range): Range {
    const { stored, held } = this;
    return convertRange(range, (offset) =>
      shownOffset(stored, Math.min(held.reduceRight(unmapOffset, offset), stored.length)),
    );
  }
}
