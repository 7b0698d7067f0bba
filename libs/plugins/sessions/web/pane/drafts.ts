/** The text of messages that are not yet sent. It stays on this device. */
import { useEffect, useEffectEvent } from 'react';
import type { Refused } from 'turnback/client';
import { me, storedFor, type Stored } from 'turnback/ui';
import type { MessageArgs } from '../../kind/args.js';
import { openSpace } from '../space.js';
import { addToDraft } from './draft-files.js';
import { withReturned } from './returned-text.js';

export const draftOf = (space: string, id: string) => storedFor<string>(me().user, `draft\n${space}\n${id}`);

/** Changes a draft's text. */
type Edit = (change: (text: string | undefined) => string) => void;

/** The composers that are on screen, by their draft's key. */
const composers = new Map<string, Edit>();

/** By a draft's key, the text of the refused messages that have come back into it. */
const returnedTo = new Map<string, string>();

/** While the component is mounted, it takes the text of its draft's refused messages. */
export function useReturnedText({ key }: Stored<string>, edit: Edit): void {
  const onText = useEffectEvent(edit);
  useEffect(() => {
    composers.set(key, (change) => onText(change));
    return () => void composers.delete(key);
  }, [key]);
}

/** Puts a refused message back where it was typed, also after a reload or with another session open. */
export function returnMessage({ stream, command, error }: Refused): void {
  const { id, text, attachments = [] } = command.args as MessageArgs;
  const stored = draftOf(stream, id);
  const edit: Edit = composers.get(stored.key) ?? ((change) => stored.write(change(stored.read())));
  edit((typed) => {
    const { draft, returned } = withReturned(text, typed, returnedTo.get(stored.key));
    returnedTo.set(stored.key, returned);
    return draft;
  });
  // A file with an `item` never left the draft, but an outbox of format 1 has files without.
  const files = attachments.filter((file) => typeof file === 'string' || !file.item);
  // After these two the files would be refused as well.
  if (error.code !== 'forbidden' && error.code !== 'not_found') addToDraft(openSpace(stream), id, files);
}
