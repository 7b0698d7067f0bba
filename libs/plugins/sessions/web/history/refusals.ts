import type { Refused } from 'turnback/client';
import type { Direction } from 'turnback/engine';
import { keepFailure, messageOf, recordName, toastError, type WebPlugin } from 'turnback/ui';
import type { MessageArgs } from '../../kind/args.js';
import { returnMessage } from '../pane/drafts.js';
import { openSpace } from '../space.js';

/** Puts a refused message back into its draft. The toast offers a copy, as the session may be gone. */
function onMessageRefused(refused: Refused) {
  returnMessage(refused);
  const { text } = refused.command.args as MessageArgs;
  const onClick = () => void navigator.clipboard.writeText(text).catch(toastError('Couldn’t copy'));
  // This replaces “Apply anyway”, which would send the message twice.
  return {
    duration: Infinity,
    action: text && isSecureContext ? { label: 'Copy message', onClick } : undefined,
  };
}

/** An entry below the top of the history is refused if nothing of it can be restored. It can then be forced. */
function onConflict({ stream, command, error }: Refused, direction: Direction) {
  const space = openSpace(stream);
  const { entry: named } = command.args as { entry?: string };
  const entry = space.history.entries?.[direction].find((each) => each.entry === named);
  if (!entry) return undefined;
  const skips = messageOf(error).split(', ');
  const reasons = skips.map((skip) => skip.replace(/^\/\S+/, (path) => recordName(space, path)));
  const changed = skips.flatMap((skip) => /^(\S+) (has changed since|is gone)$/.exec(skip)?.[1] ?? []);
  const failure = { id: command.id, direction, label: entry.label, partial: false, reasons };
  // An entry that the server doesn't have yet has no final `seq`.
  if (entry.seq > space.seq) return keepFailure(space, failure, []);
  return keepFailure(space, { ...failure, target: entry.seq }, changed);
}

export const onRefusal: WebPlugin['onRefusal'] = (refused) => {
  const { stream, command, error } = refused;
  if (!stream.startsWith('space:')) return undefined;
  const message = command.type === 'session.message' ? onMessageRefused(refused) : undefined;
  if (error.overwrites) return message;
  const direction = (['undo', 'redo'] as const).find((each) => command.type === `history.${each}`);
  if (error.code === 'conflict' && direction) return onConflict(refused, direction);
  const description = messageOf(error)
    .replace(/^There is no (session|project) “.*”$/, 'That $1 no longer exists')
    .replace(/^The session “.*” is not in that project$/, 'The list was rearranged on another device')
    .replace(/^until must be in the future.*/, 'That time has passed')
    .replace(/(?<=^|, )\/\w+\/\S+/g, (path) => recordName(openSpace(stream), path));
  return { ...message, description };
};
