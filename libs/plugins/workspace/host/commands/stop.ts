import { refuse } from 'turnback/engine';
import type { StopArgs } from '../../kind/index.js';
import { now } from '../storage/common.js';
import type { Handler } from './handler.js';

/** Ends a run and frees its lease. An agent in the user's own terminal is not touched. */
export const stopRun: Handler<StopArgs> = async (parts, args, { id, actor: by, dryRun }) => {
  const { storage, folders, conversations, recorder, agentManager } = parts;
  const message = args.run === undefined ? undefined : await storage.api.card(args.run);
  if (args.run !== undefined && message?.kind !== 'message')
    return refuse('not_found', `There is no run “${args.run}”`);
  if (args.conversation !== undefined && !conversations.get(args.conversation))
    return refuse('not_found', `There is no conversation “${args.conversation}”`);

  const conversation =
    message?.conversation ?? args.conversation ?? folders.main.lease.holder?.conversation ?? '';
  const current = conversations.get(conversation)?.run;
  if (!dryRun && (args.run ?? current) === current) await agentManager.interrupt(conversation);
  return storage.withLock(async () => {
    const record = conversations.get(conversation);
    if (!record?.run || (args.run ?? record.run) !== record.run) return {};
    if (!dryRun) await recorder.endRun(conversation, { card: false });
    const { folder, run, title, observed } = record;
    const label = observed
      ? `You freed the folder from “${title}”. Its agent can be stopped only in its terminal`
      : `You stopped “${title}”`;
    return { card: { id, kind: 'stop', at: now(), folder, conversation, run, label, by } };
  });
};
