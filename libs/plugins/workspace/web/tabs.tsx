import { SearchX, SlidersHorizontal, type LucideIcon } from 'lucide-react';
import { useId, useState, type KeyboardEvent, type ReactNode } from 'react';
import { useStatus } from 'turnback/react';
import { EmptyState, messageOf } from 'turnback/ui';
import { Banners } from './banners.js';
import { ChangesPanel } from './changes.js';
import { CheckpointsPanel } from './checkpoints.js';
import { Console } from './console.js';
import type { WorkspaceProps } from './use-workspace.js';

export interface Tab {
  readonly name: string;
  /** Shown in place of a name that has no room. */
  readonly short?: string;
  readonly icon?: LucideIcon;
  readonly className?: string;
  readonly panel: ReactNode;
}

interface TabsProps extends WorkspaceProps {
  readonly folder: string;
  readonly conversation?: string;
  readonly first: Tab;
  readonly branch?: Tab;
}

/** A folder's panels under its banners, after a first tab of the caller's. */
export function WorkspaceTabs({ first, branch, ...place }: TabsProps) {
  const { workspace, folder } = place;
  const tabs: Tab[] = [
    first,
    { name: 'Changes', panel: <ChangesPanel {...place} /> },
    { name: 'Checkpoints', panel: <CheckpointsPanel {...place} /> },
    ...(branch ? [branch] : []),
    { name: 'Console', icon: SlidersHorizontal, className: 'last', panel: <Console workspace={workspace} /> },
  ];
  const [chosen, choose] = useState(first.name);
  const current = tabs.find(({ name }) => name === chosen) ?? first;
  const id = useId();
  const { error } = useStatus(workspace);

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const next = (tabs.indexOf(current) + step + tabs.length) % tabs.length;
    choose(tabs[next]!.name);
    (event.currentTarget.children[next] as HTMLElement).focus();
  }

  if (error) {
    return (
      <EmptyState icon={SearchX} title="This workspace can’t be opened">
        {error.code === 'not_found'
          ? 'It doesn’t exist, or it hasn’t been shared with you.'
          : messageOf(error)}
      </EmptyState>
    );
  }
  return (
    <div className="workspace">
      <div className="tabs row" role="tablist" aria-label="Workspace" onKeyDown={onKeyDown}>
        {tabs.map((tab) => (
          <button
            key={tab.name}
            id={tab === current ? id : undefined}
            type="button"
            role="tab"
            className={`row ${tab.className ?? ''}`}
            aria-label={tab.name}
            title={tab.icon && tab.name}
            aria-selected={tab === current}
            tabIndex={tab === current ? 0 : -1}
            onClick={() => choose(tab.name)}
          >
            {tab.icon && <tab.icon />}
            <span className="clip">{tab.short ?? tab.name}</span>
          </button>
        ))}
      </div>
      <Banners workspace={workspace} folder={folder} />
      <div key={current.name} className="tab-panel" role="tabpanel" aria-labelledby={id}>
        {current.panel}
      </div>
    </div>
  );
}
