import { refuse, type Change, type Write } from 'turnback/engine';
import type { MessageArgs } from './args.js';
import { whyNotStart } from './lifecycle.js';
import { isLive, type Attachment, type Space, type SpaceAction } from './records.js';
import { noSession } from './rows.js';

/** A draft's attachments leave it in the same command, so a message that waited never sends one that was removed. */
export const sendMessage: SpaceAction<MessageArgs> = {
  undoable: false,
  run({ sessions, items }, { id, text, attachments: given = [] }) {
    if (!text.trim() && !given.length) return refuse('invalid', 'A message needs text or an attachment');
    const session = sessions[id];
    if (!session) return noSession(id);
    const refusal = whyNotStart(session);
    if (refusal) return refusal;

    const drafted = new Set<string>();
    const attachments = given.flatMap((attachment): Attachment[] => {
      if (typeof attachment === 'string' || attachment.item === undefined) return [attachment];
      const { item, ...file } = attachment;
      if (!items[item]) return [];
      drafted.add(item);
      return [file];
    });
    if (!text.trim() && !attachments.length)
      return refuse('conflict', 'Its attachments were removed or sent on another device');
    const message: Write<Space> = {
      label: `Sent a message to “${session.title}”`,
      changes: [
        { update: 'sessions', id, fields: { status: isLive(session) ? session.status : 'starting' } },
      ],
      always: true,
      data: { session: id, text, attachments },
      blobs: attachments.map((attachment) => (typeof attachment === 'string' ? attachment : attachment.blob)),
    };
    // They are private, and an event that removed them would lose its text for the other members.
    const removals = [...drafted].map((item): Change<Space> => ({ remove: 'items', id: item }));
    return [message, { type: 'items.write', label: message.label, changes: removals }];
  },
};
