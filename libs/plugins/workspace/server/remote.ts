import { z } from 'zod';
import { isObject, refuse } from 'turnback/engine';
import type { Remote } from 'turnback/plugin';
import { isCard, isReports } from '../kind/args.js';
import { hostedActions, plansOf } from '../kind/hosted.js';
import { notTheHost, workspace, type RemoteResult, type Workspace } from '../kind/index.js';

const isResult = (result: unknown) =>
  isObject(result) && (result.card === undefined || isCard(result.card)) && isReports(result.records ?? []);

/** The commands that need a workspace's files go to its host. */
export const remote: Remote<Workspace, RemoteResult> = {
  kind: workspace,
  actions: Object.keys(hostedActions),
  reports: ['card.record', 'host.report'],
  result: z.custom<RemoteResult>(isResult, 'must be a host’s result'),
  record: (state, result, { commandId }) => plansOf(state, result, commandId),
  checkWorker: ({ host }, caller) => notTheHost(host.current, caller),
  offline: refuse(
    'host_offline',
    'The machine that has this folder is not connected, so nothing was done. Start `turnback host` on it',
  ),
};
