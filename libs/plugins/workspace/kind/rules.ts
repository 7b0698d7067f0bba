/** What an erasure may do to a workspace. The host reports what has happened, so no rule applies to it. */
import type { KindDefinition, Rule } from 'turnback/engine';
import { erasable, required } from 'turnback/protocol/erasable';
import type { Workspace } from './records.js';

/** The record that `idOf` names in that collection must stay for as long as this one does. */
const refersTo =
  <R>(collection: keyof Workspace, idOf: (record: R, id: string) => string | null): Rule<Workspace, R> =>
  ({ id, after, state, erasing }) => {
    const other = erasing && after ? idOf(after, id) : null;
    return other === null || state[collection][other] ? undefined : `It refers to /${collection}/${other}`;
  };

const itsConversation = <R extends { conversation: string | null }>() =>
  refersTo<R>('conversations', ({ conversation }) => conversation);
const itsFolder = <R extends { folder: string }>() => refersTo<R>('folders', ({ folder }) => folder);

export const rules: KindDefinition<Workspace, never>['rules'] = {
  host: erasable(['machine'], required),
  folders: erasable(['path', 'trouble', 'tree?']),
  conversations: erasable(['title'], itsFolder()),
  leases: erasable(['title'], itsConversation()),
  usage: erasable([]),
  settings: erasable([]),
  machine: erasable(['agent']),
  agents: erasable(
    ['queued'],
    refersTo<Workspace['agents']>('conversations', (_, id) => id),
  ),
  permissions: erasable(['title', 'detail', 'diff', 'options/name'], itsConversation()),
  branches: erasable(['name', 'path', 'helper'], itsConversation()),
  background: erasable(['command', 'secrets'], itsFolder()),
};
