import { collection, defineKind } from 'turnback/engine';
import { hostedActions } from './hosted.js';
import type { Background, Branch, LiveAgent, Machine, Permission } from './live.js';
import {
  historyOf,
  type Conversation,
  type FolderRecord,
  type Host,
  type Lease,
  type Settings,
  type Usage,
} from './records.js';
import { reportActions } from './reports.js';
import { rules } from './rules.js';
import { configure } from './settings.js';

export type * from './args.js';
export * from './cards.js';
export * from './describe.js';
export { type HostCommand, type RemoteResult, type HostedType } from './hosted.js';
export * from './live.js';
export * from './position.js';
export * from './records.js';
export * from './selection.js';
export { notTheHost } from './reports.js';
export { notTrusted } from './settings.js';

/** A folder that agents work in. The engine owns its cards and stacks; the host owns its bytes. */
export const workspace = defineKind({
  name: 'workspace',
  collections: {
    host: collection<Host>({ personal: ['machine'], users: ['user', 'device', 'allowed'] }),
    folders: collection<FolderRecord>({ personal: ['path', 'trouble'] }),
    conversations: collection<Conversation>({ personal: ['title'] }),
    leases: collection<Lease>({ personal: ['title'] }),
    usage: collection<Usage>(),
    settings: collection<Settings>(),
    machine: collection<Machine>(),
    agents: collection<LiveAgent>({ personal: ['queued'] }),
    permissions: collection<Permission>({ personal: ['title', 'detail', 'diff'] }),
    branches: collection<Branch>({ personal: ['name', 'path', 'helper'] }),
    background: collection<Background>({ personal: ['command', 'secrets'] }),
  },
  history: {
    scope: (_caller, { conversation }) => historyOf(conversation as string | undefined),
    depth: Infinity,
    conflict: 'refuse',
    // The host records every event, and it is the host that decides whom it trusts.
    revert: 'editor',
  },
  rules,
  actions: { ...reportActions, ...hostedActions, 'workspace.configure': configure },
});
