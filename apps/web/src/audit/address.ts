/** What the audit screen shows, as in `#/audit/notes:team/42/?q=budget&actor=ann`. All of it is optional. */
import { useEffect, useState } from 'react';
import { hrefOf, navigate, useRoute } from '#ui';

/** Browsers limit how often the address may change, so it follows the slider and typing only once they stop. */
const ADDRESS_MS = 400;

/** The parameters of `GET events`, and for the list of streams, `prefix`. */
const FILTERS = [
  'q',
  'record',
  'actor',
  'device',
  'type',
  'kind',
  'outcome',
  'since',
  'until',
  'prefix',
] as const;

export type Filter = Partial<Record<(typeof FILTERS)[number], string>>;

export interface Address {
  readonly stream?: string;
  readonly seq?: number;
  readonly filter?: Filter;
}

export function hrefTo({ stream, seq, filter = {} }: Address): string {
  const query = new URLSearchParams(Object.entries(filter).filter(([, value]) => value)).toString();
  return (
    hrefOf('audit', ...[stream, seq].flatMap((part) => (part ? `${part}` : []))) + (query && `/?${query}`)
  );
}

/** The address of every event of one record. */
export const storyOf = (stream: string, path: string): string =>
  hrefTo({ stream, filter: { record: path.split('/', 3).join('/') } });

function read(route: readonly string[]): Address {
  const [, stream, seq] = route.filter((part) => !part.startsWith('?'));
  const query = new URLSearchParams(location.hash.split('/?')[1]);
  const filter = Object.fromEntries(FILTERS.map((name) => [name, query.get(name) ?? undefined]));
  return { stream, seq: Number(seq) || undefined, filter };
}

export function useAddress(): [Address, (change: Address) => void] {
  const route = useRoute();
  // An edit lasts until the address changes, whether to follow it or by a link.
  const [edit, setEdit] = useState<{ route: typeof route; address: Address }>();
  const edited = edit?.route === route ? edit.address : undefined;
  useEffect(() => {
    const timer = edited && setTimeout(() => navigate(hrefTo(edited), { replace: true }), ADDRESS_MS);
    return () => clearTimeout(timer);
  }, [edited]);
  const address = edited ?? read(route);
  return [address, (change) => setEdit({ route, address: { ...address, ...change } })];
}
