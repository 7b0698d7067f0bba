import type { Event, Fact, Skip } from 'turnback/engine';

const VERB = { do: '', undo: 'Undid: ', redo: 'Redid: ' };
const BECAUSE: Record<Skip['reason'], string> = {
  changed: 'it has changed since',
  gone: 'it is gone',
  invalid: 'restoring it would break a rule',
  forbidden: 'you may no longer change it',
};

/** What an event did, in one line. */
export function headline(event: Fact & Pick<Event, 'hidden'>): string {
  const { kind, type, outcome, erased, hidden } = event;
  // Read rules may have withheld the label.
  const label = event.label || type;
  if (hidden) return '(hidden)';
  if (erased) return `${type} (erased)`;
  if (outcome === 'failed') return `Could not ${kind}: ${label}`;
  return `${VERB[kind]}${label}${outcome === 'partial' ? ' (in part)' : ''}`;
}

/** A line for each record that an undo left alone. */
export function skips({ skipped = [] }: Fact, nameOf = (path: string) => path): string[] {
  return skipped.map(
    ({ path, reason }) => `  Left ${path ? nameOf(path) : 'a hidden record'}: ${BECAUSE[reason]}`,
  );
}

/** An ISO time as the local date and time. */
export function localTime(iso: string): string {
  const time = new Date(iso);
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace('T', ' ');
}
