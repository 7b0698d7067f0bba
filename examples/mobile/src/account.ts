import { openDatabaseAsync } from 'expo-sqlite';
import 'expo-sqlite/localStorage/install';
import { Platform } from 'react-native';
import { createClient, sqliteStorage, type Client } from 'turnback/client';

export interface Account {
  readonly url: string;
  readonly token: string;
  /** The stream that holds the user's sessions. */
  readonly home: string;
}

export const loadAccount = () => JSON.parse(localStorage.getItem('account') ?? 'null') as Account | null;
export const saveAccount = (account: Account | null) =>
  localStorage.setItem('account', JSON.stringify(account));

/** Trades a link from `turnback pair` for a token. */
export async function pair(link: string): Promise<Account> {
  const [, url, code] = /^(https?:\/\/[^#]+?)\/?#code=([\w-]+)$/.exec(link.trim()) ?? [];
  if (!url) throw new Error('That is not a pairing link.');
  const response = await fetch(`${url}/v1/sign-in`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ code }),
  }).catch(() => undefined);
  const answer = (await response?.json().catch(() => undefined)) as
    (Account & { detail: string }) | undefined;
  if (!response?.ok || !answer) throw new Error(answer?.detail ?? `Can't reach ${url}.`);
  return { url, token: answer.token, home: answer.home };
}

export function connect({ url, token }: Account): Client {
  // Each server needs a storage of its own.
  const database = openDatabaseAsync(`${url.replace(/\W+/g, '-')}.db`);
  return createClient({ url, getToken: () => token, device: Platform.OS, storage: sqliteStorage(database) });
}
