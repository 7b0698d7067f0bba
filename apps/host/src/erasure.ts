import type { Conversation } from '#kinds/workspace/index';
import { UNTITLED } from './conversations.js';
import type { Workspace } from './workspace.js';

/** Takes the titles that an erasure left in place of the host's own, so that no later card repeats the old ones. */
export async function heedErasure(workspace: Workspace, baseline: number): Promise<void> {
  const { ledger, outbox, link } = workspace;
  const heeded = ledger.table<number>('erasure');
  if (heeded.get('seq') === baseline) return;
  const conversations = ledger.table<Conversation>('reported/conversations');
  const ids = await workspace.inTurn(() => [...conversations.keys()]);
  await outbox.flush();
  type Answer = { state: { conversations: Record<string, Conversation> } };
  const left = new Map(Object.entries((await link.request<Answer>('GET', 'state')).state.conversations));
  await workspace.inTurn(() => {
    for (const id of ids) {
      const record = conversations.get(id);
      if (record) conversations.set(id, { ...record, title: left.get(id)?.title ?? UNTITLED });
    }
    heeded.set('seq', baseline);
  });
}
