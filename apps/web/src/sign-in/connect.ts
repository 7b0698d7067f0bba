import { Rest, createClient, indexedDbStorage, newId } from '#client';
import { stored } from '#ui';

/** What a sign-in yields, as it is stored. The server's plug-ins may add fields. */
export interface Credential {
  readonly token: string;
  readonly user: string;
  /** Only one that came from a link has these two. A pasted token is always a user's. */
  readonly id?: string;
  readonly scope?: 'user' | 'auditor';
  /** The names of the server's plug-ins. Release 0.1.0 stored none, and its server had all of the app's. */
  readonly plugins?: readonly string[];
}

/** The server that served the page, also when a proxy has put it under a path. */
export const SERVER_URL = new URL('.', location.href).href;

const storedDevice = stored<string>('device');

/** This browser's name on the events that it makes. */
const DEVICE =
  storedDevice.read() ??
  `${matchMedia('(pointer: coarse)').matches ? 'phone' : 'desktop'}-${newId().slice(0, 6)}`;
storedDevice.write(DEVICE);

const storageOf = (user: string) => indexedDbStorage(`turnback ${user}`);

/** Erases all that a user's client has stored, unsent changes too. */
export async function eraseStorage(user: string): Promise<void> {
  const storage = storageOf(user);
  const entries = (await storage?.read('')) ?? [];
  await storage?.write(new Map(entries.map(([key]) => [key, undefined])));
}

export const restWith = (token: string) => new Rest({ url: SERVER_URL, getToken: () => token });

/** Each user has an IndexedDB database of their own, so no outbox is sent as another's. An auditor has only REST. */
export function connect({ token, user, scope }: Credential, onRefused: () => void) {
  const options = { url: SERVER_URL, device: DEVICE, getToken: () => token };
  if (scope === 'auditor') {
    const getToken = ({ refused }: { refused: boolean }) => {
      if (refused) onRefused();
      return token;
    };
    return { rest: new Rest({ ...options, getToken }) };
  }
  const client = createClient({ ...options, storage: storageOf(user) });
  client.status$.subscribe(({ connection }) => connection === 'unauthorized' && onRefused());
  return { client, rest: client.rest };
}
