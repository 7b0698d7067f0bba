import { ArchiveRestore, GitBranch, GitMerge, Trash2 } from 'lucide-react';
import { useStream } from 'turnback/react';
import { askToApply, askToDiscard } from './confirmations.js';
import { DisabledReason, HostButton } from './host-button.js';
import { useTitle } from './sessions.js';
import type { WorkspaceProps } from './use-workspace.js';

interface BranchProps extends WorkspaceProps {
  readonly id: string;
}

/** Apply and Discard, or for a discarded branch, Recover. */
export function BranchButtons({ workspace, id }: BranchProps) {
  const branch = useStream(workspace, ({ branches }) => branches[id]);
  if (!branch) return undefined;
  if (branch.status === 'discarded') {
    const recover = () => workspace.run('branch.recover', { branch: id });
    return (
      <HostButton workspace={workspace} icon={ArchiveRestore} onClick={recover}>
        Recover branch
      </HostButton>
    );
  }
  const needs = { workspace, folder: id };
  return (
    <>
      <HostButton {...needs} look="primary" icon={GitMerge} onClick={() => askToApply(workspace, id, branch)}>
        Apply to main workspace
      </HostButton>
      <HostButton {...needs} icon={Trash2} onClick={() => askToDiscard(workspace, id, branch)}>
        Discard branch
      </HostButton>
      <DisabledReason {...needs} />
    </>
  );
}

/** A branch: whose it is, and what can be done with it. */
export function BranchSummary({ workspace, id }: BranchProps) {
  const branch = useStream(workspace, ({ branches }) => branches[id]);
  const first = useStream(workspace, ({ conversations }) => conversations[branch?.conversation ?? '']?.title);
  const title = useTitle(branch?.conversation) ?? first;
  if (!branch) return undefined;
  const { name, helper, status } = branch;
  const whose = [helper && `The helper ${helper}`, title && `“${title}”`].filter(Boolean).join(' in ');
  return (
    <section className="card branch" aria-label={`Branch ${name}`}>
      <div className="line row">
        <GitBranch />
        <div className="grow">
          <strong className="mono">{name}</strong>
          <p className="muted small">{whose}</p>
        </div>
        {status === 'discarded' && <span className="badge">Discarded</span>}
      </div>
      <div className="card-actions">
        <BranchButtons workspace={workspace} id={id} />
      </div>
    </section>
  );
}
