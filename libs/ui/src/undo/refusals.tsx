/** Error toasts for refused commands. */
import type { Refused } from '#client';
import { keysOf, type Overwrite } from '#engine/public';
import { account, me } from '../account/account.js';
import { messageOf, toast } from '../controls/index.js';
import { awaitedByForms, closedForms } from '../controls/submit.js';
import { forget } from './failed-moves.js';
import { labelOf } from './label.js';

/** One side of an `Overwrite`, which is JSON, as readable text. */
const readable = (json: string) => json.replace(/^"(.*?)"?$/s, '“$1”').replace(/\\(["\\])/g, '$1');

/** The toast for an offline command whose values another device changed meanwhile. It offers to run it anyway. */
function overwriteToast({ stream: name, command, error }: Refused, overwrites: readonly Overwrite[]) {
  const stream = me().client.open(name);
  const apply = () => void stream.run(command.type, command.args as object, { overwrite: true });
  return {
    // Of several edits to the same values, only the last is worth offering.
    id: overwrites.length ? name + overwrites.map(({ path }) => path).join() : command.id,
    duration: Infinity,
    description: overwrites.length ? (
      <ul>
        {overwrites.map(({ path, theirs, yours }) => (
          <li key={path}>
            Its {keysOf(path).slice(2).join(' ') || 'content'} was changed to {readable(theirs)} on another
            device. Yours is {readable(yours)}.
          </li>
        ))}
      </ul>
    ) : (
      error.detail
    ),
    action: { label: 'Apply anyway', onClick: apply },
  };
}

/** Reports a command that was rolled back. */
export function reportRefusal(refused: Refused): void {
  const { command, label, error, restored } = refused;
  // Tidying the history is never the user's own request.
  if (!account.value || command.type === 'history.clearTag') return;
  forget(command.id);
  const direction = /^history\.(undo|redo)$/.exec(command.type)?.[1];
  const isUnlabelled = label === command.type && !error.overwrites;
  const title = direction
    ? `Couldn’t ${direction}`
    : isUnlabelled
      ? 'That didn’t work'
      : `Not saved: ${labelOf(refused.stream, label)}`;
  const options = error.overwrites
    ? overwriteToast(refused, error.overwrites)
    : // A command from an earlier visit stays until it is dismissed, so that it isn't missed.
      { description: messageOf(error), duration: restored ? Infinity : 12_000 };
  const reopen = !error.overwrites && closedForms.get(command.id);
  if (reopen) Object.assign(options, { duration: Infinity, action: { label: 'Edit', onClick: reopen } });
  for (const plugin of me().plugins) Object.assign(options, plugin.onRefusal?.(refused));
  const showInForm = awaitedByForms.get(command.id);
  if (showInForm && typeof options.description === 'string') showInForm(options.description);
  else toast.error(title, options);
}
