/**
 * A `text.edit`'s `base` and a command's `textAt` each name a text as it was after some event. Their answers give away
 * that text's length, so read rules must let the sender see it.
 */
import { keysOf, missedEdits, type Model, type ReadFilter, type Refusal, type TextEditArgs } from '#engine';
import type { CommandRequest, CommandResult } from '#protocol';
import type { Published, QueuedCommand } from './queued-command.js';

/** A text of a record, after the event `seq`. */
export interface PastText {
  readonly collection: string;
  readonly id: string;
  readonly seq: number;
  /** The last event after which the text was still the same. Its record may not have been made by `seq`. */
  readonly until: number;
  readonly key: string;
}

const editOf = ({ type, args }: CommandRequest) =>
  type === 'text.edit' ? (args as TextEditArgs) : undefined;

/** Sets a command's `hiddenText`, or returns a text that must first be judged from the log. */
export function judgePastTexts(filter: ReadFilter, queued: QueuedCommand): PastText | undefined {
  const { command } = queued.checked;
  const [edit, { textAt }] = [editOf(command), command];
  if (!edit && !textAt) return undefined;

  /** Undefined if the sender can't read the record even now. */
  const sees = (path: string, seq: number): boolean | PastText | undefined => {
    const [collection = '', id = ''] = keysOf(path);
    if (!filter.who.role || !filter.canRead(collection, id)) return undefined;
    const characters = filter.tracker.model.texts!.charactersSince(path, seq);
    if (!characters || characters.last <= seq || filter.seesAsOf(collection, id, seq)) return true;
    const key = `${seq}${path}`;
    const verdict = queued.couldRead?.get(key);
    if (verdict !== undefined) return verdict;
    const stamps = characters.runs().flatMap(([, toggles]) => toggles);
    const changed = stamps.reduce((first, [at]) => (at > seq && at < first ? at : first), characters.last);
    return { collection, id, seq, until: changed - 1, key };
  };
  const [base, copy] = [edit && sees(edit.path, edit.base), textAt && sees(textAt.path, textAt.seq)];
  queued.hiddenText = { base: base === false, textAt: !copy || base === false };
  return [base, copy].find((each) => typeof each === 'object');
}

/** The refusal of a `text.edit` whose base is hidden. It is the same as if the text had been replaced. */
export function hiddenBase(model: Model, { checked, hiddenText }: QueuedCommand): Refusal | undefined {
  return hiddenText?.base ? model.texts!.startedAfresh(editOf(checked.command)!) : undefined;
}

/** Answers a command's `textAt`: how its sender's text differs from the one that the stream has now. */
export function missedText(
  model: Model,
  readable: Model | ReadFilter | false,
  { checked: { command }, hiddenText }: QueuedCommand,
  events: readonly Published[],
): CommandResult['missed'] {
  const { path, seq } = command.textAt!;
  const [collection = '', id = '', field = ''] = keysOf(path);
  const isReadable =
    !hiddenText?.textAt && model.schema.isText(collection, field) && readable && readable.get(collection, id);
  const characters = isReadable && seq <= model.seq && model.texts!.charactersSince(path, seq);
  const edit = editOf(command);
  const seqs = events.map(({ event }) => event.seq);
  const edits =
    characters && missedEdits(characters, command.textAt!, seqs, edit?.path === path ? edit : undefined);
  return { seq: model.seq, edits: edits || undefined };
}
