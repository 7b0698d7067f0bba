import { Switch } from 'turnback/ui';
import type { Toasts } from '../../kind/records.js';
import { KeySettings } from './key-settings.js';
import { setPreferences, usePreferences } from './preferences.js';

interface SwitchProps {
  readonly name: keyof Toasts;
  readonly title: string;
  readonly description: string;
}

function ToastSwitch({ name, ...text }: SwitchProps) {
  const onChange = (on: boolean) => setPreferences({ toasts: { [name]: on } });
  return <Switch {...text} checked={usePreferences().toasts[name]} onChange={onChange} />;
}

export function Settings() {
  return (
    <>
      <section className="settings-section stack" aria-label="Notifications">
        <h3>Notifications</h3>
        <p className="muted">
          A switch hides only the action’s toast. Undo works either way, and says so when you can’t see its
          effect.
        </p>
        <ToastSwitch
          name="sessionActions"
          title="Session actions"
          description="Pause, snooze, move, rename, bookmark and close"
        />
        <ToastSwitch
          name="sessionArchived"
          title="Session archived"
          description="From the row, the menu or the keyboard"
        />
        <ToastSwitch
          name="deletions"
          title="Deletions"
          description="Removed attachments and deleted projects"
        />
      </section>
      <section className="settings-section stack" aria-label="Keyboard shortcuts">
        <h3>Keyboard shortcuts</h3>
        <KeySettings />
      </section>
    </>
  );
}
