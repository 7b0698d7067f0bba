/** The commands that the host keeps running. */
import { Pause, Play } from 'lucide-react';
import { useStream } from 'turnback/react';
import { formatTime } from 'turnback/ui';
import { isRunning, type Background } from '../kind/index.js';
import { HostButton } from './host-button.js';
import type { WorkspaceProps } from './use-workspace.js';

export function BackgroundStatus({ status, exitCode }: Background) {
  const isBad = status === 'stopped on resume' || Boolean(exitCode);
  return (
    <span className={`badge ${status === 'running' ? 'good' : isBad ? 'warning' : ''}`}>
      {status === 'exited' && exitCode ? `exited with ${exitCode}` : status}
    </span>
  );
}

/** Stop, for as long as the command runs. */
export function StopBackground({ workspace, id }: WorkspaceProps & { readonly id: string }) {
  const command = useStream(workspace, ({ background }) => background[id]);
  if (!command || !isRunning(command)) return undefined;
  return (
    <HostButton workspace={workspace} onClick={() => workspace.run('background.stop', { id })}>
      Stop
    </HostButton>
  );
}

export function BackgroundCommands({ workspace }: WorkspaceProps) {
  const commands = Object.entries(useStream(workspace, ({ background }) => background) ?? {});
  const paused = useStream(workspace, ({ machine }) => machine.current?.paused);
  return (
    <section className="stack" aria-label="Background commands">
      <div className="row">
        <h2 className="grow">Background commands</h2>
        {(paused || commands.some(([, command]) => isRunning(command))) && (
          <HostButton
            workspace={workspace}
            icon={paused ? Play : Pause}
            onClick={() => workspace.run(paused ? 'workspace.resume' : 'workspace.pause')}
          >
            {paused ? 'Resume' : 'Pause'}
          </HostButton>
        )}
      </div>
      {commands.length === 0 && (
        <p className="muted">
          None. Start one in the folder with <code>turnback workspace run -- npm run dev</code>.
        </p>
      )}
      <ul className="rows">
        {commands
          .sort(([, a], [, b]) => b.at.localeCompare(a.at))
          .map(([id, command]) => (
            <li key={id} className="row">
              <div className="grow">
                <p className="mono clip" title={command.command}>
                  {command.command}
                </p>
                <p className="muted small">
                  <BackgroundStatus {...command} /> {command.app && 'App · '}
                  {formatTime(command.at)}
                </p>
              </div>
              <StopBackground workspace={workspace} id={id} />
            </li>
          ))}
      </ul>
    </section>
  );
}
