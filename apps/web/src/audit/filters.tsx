import { useId, useState, type ChangeEvent, type ComponentProps } from 'react';
import type { Filter } from './address.js';
import { adminPath, useAdminQuery } from './admin-api.js';

const SUGGESTED = { actor: 'Actor', device: 'Device', type: 'Type' };

const CHOICES = {
  kind: { '': 'Any kind', do: 'Actions', undo: 'Undos', redo: 'Redos' },
  outcome: { '': 'Any outcome', applied: 'Applied', partial: 'Partial', failed: 'Failed' },
};

/** A box takes a minute, and `until` includes all of it. */
const BOUNDS = { since: ['Since', 0], until: ['Until', 59_999] } as const;

/** A time as a `datetime-local` box has it. */
function localOf(utc = ''): string {
  const time = new Date(utc);
  return new Date(+time - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? '';
}

/** Such as “Europe/Paris (GMT+1)”. */
function timeZone(): string {
  const format = new Intl.DateTimeFormat('en', { timeZoneName: 'shortOffset' });
  return `${format.resolvedOptions().timeZone} (${format.formatToParts().at(-1)!.value})`;
}

export interface FilterProps {
  readonly stream?: string;
  readonly filter: Filter;
  readonly setFilter: (filter: Filter) => void;
}

export function Filters({ stream, filter, setFilter }: FilterProps) {
  const field = (name: keyof Filter, label: string, parse = (text: string) => text) => ({
    className: 'input',
    'aria-label': label,
    value: filter[name] ?? '',
    onChange: ({ target }: ChangeEvent<HTMLInputElement | HTMLSelectElement>) =>
      setFilter({ ...filter, [name]: parse(target.value) }),
  });
  return (
    <search className="audit-search">
      <input
        {...field('q', 'Search')}
        type="search"
        maxLength={200}
        placeholder="Search by title, id or words"
      />
      <div className="audit-filters">
        {Object.entries(SUGGESTED).map(([name, label]) => (
          <Suggesting
            key={name}
            {...field(name as keyof Filter, label)}
            placeholder={label}
            name={name}
            stream={stream}
          />
        ))}
        {Object.entries(CHOICES).map(([name, choices]) => (
          <select key={name} {...field(name as keyof Filter, name === 'kind' ? 'Kind' : 'Outcome')}>
            {Object.entries(choices).map(([value, label]) => (
              <option key={value} value={value}>
                {label}
              </option>
            ))}
          </select>
        ))}
        {Object.entries(BOUNDS).map(([name, [label, extraMs]]) => (
          <label key={name} className="muted small">
            {label}
            <input
              {...field(name as keyof Filter, label, (local) =>
                new Date(Date.parse(local) + extraMs).toJSON(),
              )}
              value={localOf(filter[name as keyof Filter])}
              type="datetime-local"
            />
          </label>
        ))}
      </div>
      <p className="muted small">Times are in {timeZone()}.</p>
    </search>
  );
}

/** A box that offers the values which its field has had, once it has been used. */
function Suggesting({ name, stream, ...input }: ComponentProps<'input'> & { readonly stream?: string }) {
  const id = useId();
  const [used, setUsed] = useState(false);
  const route = adminPath('suggestions', { field: name, stream, q: `${input.value as string}`.trim() });
  const { value } = useAdminQuery<{ suggestions: string[] }>(used ? route : undefined);
  return (
    <>
      <input {...input} list={id} autoCapitalize="none" autoComplete="off" onFocus={() => setUsed(true)} />
      <datalist id={id}>
        {value?.suggestions.map((suggestion) => (
          <option key={suggestion} value={suggestion} />
        ))}
      </datalist>
    </>
  );
}
