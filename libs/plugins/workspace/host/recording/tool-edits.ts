/** Reads what an agent's edit tool did from its input and its response. */
import { isObject } from 'turnback/engine';
import type { DescribedEdit, Replacement } from './described-edit.js';

export const fieldsOf = (value: unknown): Record<string, unknown> => (isObject(value) ? value : {});
const stringOf = (value: unknown) => (typeof value === 'string' ? value : undefined);

/**
 * The edit of a call of Claude Code's `Write`, `Edit`, `MultiEdit` or `NotebookEdit`, or of Gemini's `write_file` or
 * `replace`. The response counts first, since the tool may have corrected its input.
 */
export function editOfCall(toolInput: unknown, toolResponse: unknown): DescribedEdit | undefined {
  const [input, response] = [fieldsOf(toolInput), fieldsOf(toolResponse)];
  const display = fieldsOf(response.returnDisplay);
  const found = response.originalFile ?? response.original_file ?? display.originalContent;
  const original = response.type === 'create' || display.isNewFile === true ? null : stringOf(found);
  const written = stringOf(response.updated_file ?? display.newContent ?? response.content ?? input.content);
  if (written !== undefined) return { original, written };

  const replacements: Replacement[] = [];
  for (const each of (Array.isArray(input.edits) ? input.edits : [input]).map(fieldsOf)) {
    const [old, replacement] = [stringOf(each.old_string), stringOf(each.new_string)];
    if (old === undefined || replacement === undefined || old === replacement) return undefined;
    const all = Boolean(each.replace_all ?? each.allow_multiple) || Number(each.expected_replacements) > 1;
    // Claude Code takes the line end along with deleted text.
    const takesEnd = !replacement && !old.endsWith('\n') && original?.includes(`${old}\n`);
    replacements.push({ old: takesEnd ? `${old}\n` : old, new: replacement, all });
  }
  return { original, replacements };
}
