import type { CallerView } from '../access/caller-view.js';
import type { Drafts } from '../changes.js';
import type { Model } from '../model.js';
import { keysOf } from '../patch.js';
import { isRefusal, refuse, type Refusal } from '../refusal.js';
import { edited, textOf, type TextEditArgs } from '../text/edits.js';
import { invertEdits } from '../text/transform.js';

/** Adds a `text.edit` to the drafts. */
export function editText(
  model: Model,
  drafts: Drafts,
  args: TextEditArgs,
  hides?: CallerView['hides'],
): Refusal | undefined {
  const { path, base, edits } = args;
  const { schema, texts, seq } = model;
  const [collection = '', id = '', field = '', deeper] = keysOf(path);
  if (base > seq) return refuse('invalid', `The base ${base} is after the stream's last event`);
  if (deeper !== undefined || !schema.isText(collection, field)) {
    const mayHaveMoved = texts && schema.version > 1 && base < schema.declaredAt!;
    return mayHaveMoved ? texts.startedAfresh(args) : refuse('invalid', `${path} is not a text field`);
  }
  const refusal = drafts.add([{ update: collection, id, fields: {} }], () => true, hides);
  if (refusal) return refusal;

  // A client that predicts without `texts` has moved the edits to the text as it is now.
  const before = textOf(model.get(collection, id)![field]);
  const change = texts ? texts.edit(args) : { edits, inverse: invertEdits(edits, before) };
  if (!change || isRefusal(change)) return change ?? texts!.startedAfresh(args);
  if (!change.edits.length) return;
  const fields = { [field]: edited(before, change.edits) };
  drafts.change(collection, { update: collection, id, fields }).texts = { [field]: change };
}
