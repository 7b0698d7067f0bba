import './agents.css';
import { Bot } from 'lucide-react';
import { agent } from '#kinds/agent/index';
import { useRoute } from '../frame/route.js';
import { ScreenHeader } from '../frame/screen.js';
import { StreamList } from '../streams/stream-list.js';
import { StreamScreen } from '../streams/stream-screen.js';
import { EmptyState } from '../ui/index.js';
import { VersionList } from './version-list.js';

/** `#/agents` lists the user's agents, and `#/agents/<name>` shows one's versions. */
export default function AgentsScreen() {
  const [, name] = useRoute();
  if (name) {
    return (
      <StreamScreen kind={agent} name={name}>
        {(stream) => <VersionList stream={stream} name={name} />}
      </StreamScreen>
    );
  }
  const empty = (
    <EmptyState icon={Bot} title="No agents yet">
      Run <code>turnback create my-agent</code> to start keeping versions of an agent’s definition.
    </EmptyState>
  );
  return (
    <div className="screen">
      <ScreenHeader title="Agents" />
      <StreamList kind={agent.name} icon={Bot} empty={empty} />
    </div>
  );
}
