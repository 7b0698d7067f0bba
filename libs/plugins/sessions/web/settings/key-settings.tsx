import { useEffect, useState } from 'react';
import { bindingOf, matchesKey } from 'turnback/react';
import { Button } from 'turnback/ui';
import { SHORTCUTS, SHORTCUT_IDS, keysOf, type ShortcutId } from '../keys/bindings.js';
import { KeyCaps, ShortcutTable } from '../keys/cheat-sheet.js';
import { reservedFor } from '../keys/reserved.js';
import { preferences, setPreferences, usePreferences } from './preferences.js';

function whyRefused(event: KeyboardEvent, binding: string, id: ShortcutId): string | undefined {
  const purpose = !SHORTCUTS[id].keys.includes(binding) && reservedFor(binding);
  if (purpose) return `That key is for ${purpose}. Press another.`;
  const taken = SHORTCUT_IDS.find(
    (other) => other !== id && keysOf(other).some((key) => matchesKey(event, key)),
  );
  return taken && `Taken by “${SHORTCUTS[taken].title}”. Press another.`;
}

export function KeySettings() {
  const { keys } = usePreferences();
  const [recording, setRecording] = useState<{ id: ShortcutId; problem?: string }>();

  useEffect(() => {
    if (!recording) return;
    const { id } = recording;
    const record = (event: KeyboardEvent) => {
      const binding = bindingOf(event);
      if (!binding || event.key === 'Tab') return;
      event.preventDefault();
      event.stopPropagation();
      if (binding === 'Escape') return setRecording(undefined);
      const problem = whyRefused(event, binding, id);
      if (!problem) setPreferences({ keys: { ...preferences().keys, [id]: [binding] } });
      setRecording(problem ? { id, problem } : undefined);
    };
    // Ahead of the dialog's Escape and of every shortcut.
    addEventListener('keydown', record, true);
    return () => removeEventListener('keydown', record, true);
  }, [recording]);

  return (
    <>
      <div className="setting row">
        <p className="grow muted" role="status">
          {recording
            ? (recording.problem ?? 'Press the new keys, or Escape to keep the old.')
            : 'Choose a shortcut to change it.'}
        </p>
        <Button disabled={!Object.keys(keys).length} onClick={() => setPreferences({ keys: {} })}>
          Reset all
        </Button>
      </div>
      <ShortcutTable
        keysFor={(id) => (
          <Button
            look="quiet"
            aria-pressed={recording?.id === id}
            onClick={() => setRecording({ id })}
            onBlur={() => setRecording(undefined)}
          >
            <span className="visually-hidden">Change shortcut for {SHORTCUTS[id].title}:</span>
            {recording?.id === id ? 'Press keys…' : <KeyCaps id={id} />}
          </Button>
        )}
      />
    </>
  );
}
