import type { ReactNode } from 'react';
import { Dialog, formatKey } from 'turnback/ui';
import { usePreferences } from '../settings/preferences.js';
import { SHORTCUTS, SHORTCUT_IDS, keysOf, type ShortcutId } from './bindings.js';

export function KeyCaps({ id }: { readonly id: ShortcutId }) {
  usePreferences();
  return keysOf(id).map((binding) => <kbd key={binding}>{formatKey(binding)}</kbd>);
}

/** Every shortcut by group, with whatever `keysFor` shows beside it. */
export function ShortcutTable({ keysFor }: { readonly keysFor: (id: ShortcutId) => ReactNode }) {
  const groups = [...new Set(SHORTCUT_IDS.map((id) => SHORTCUTS[id].group))];
  return (
    <div className="key-columns">
      {groups.map((group) => (
        <section key={group}>
          <h3>{group}</h3>
          <ul>
            {SHORTCUT_IDS.filter((id) => SHORTCUTS[id].group === group).map((id) => (
              <li key={id} className="row">
                <span className="grow">{SHORTCUTS[id].title}</span>
                {keysFor(id)}
              </li>
            ))}
          </ul>
        </section>
      ))}
    </div>
  );
}

export function CheatSheet() {
  return (
    <Dialog
      title="Keyboard shortcuts"
      shape="wide"
      description="In an open session you type into the message box, and Escape goes back to the list. Undo there takes back your typing, and then your last action. No other shortcut works in a text box, and none behind a dialog or a menu. Change any of them in Settings."
    >
      <ShortcutTable keysFor={(id) => <KeyCaps id={id} />} />
    </Dialog>
  );
}
