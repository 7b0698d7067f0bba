/** Signing in by link or token, and out. */
import { distinctUntilKeyChanged } from 'rxjs';
import type { Client } from '#client';
import {
  Atom,
  account,
  clearStored,
  closeDialog,
  eraseFailedMoves,
  messageOf,
  route,
  stored,
  toast,
  type Account,
  type WebPlugin,
} from '#ui';
import { audit } from '../audit/index.js';
import { PLUGINS } from '../plugins.js';
import { connect, eraseStorage, restWith, type Credential } from './connect.js';
import { askToSignOut, endToken, endTokensLeft } from './sign-out.js';

const storedUser = stored<Credential>('sign-in');
/** An auditor's sign-in lasts for one tab, and doesn't replace the user's. */
const storedAuditor = stored<Credential>('auditor', 'sessionStorage');

/** What the sign-in screen shows. */
export const attempt = new Atom<{ readonly busy?: boolean; readonly problem?: string }>({});

const codeIn = (text: string) => /#code=([\w-]*)/.exec(text)?.[1];

async function erase(client: Client): Promise<void> {
  await client.signOut();
  await client.close();
}

let current: Credential | undefined;

/** The app's plug-ins that the server has too. */
function pluginsFor({ scope, plugins }: Credential): readonly WebPlugin[] {
  if (scope === 'auditor') return [audit];
  return PLUGINS.filter(
    ({ name, requires = [] }) => !plugins || [name, ...requires].every((it) => plugins.includes(it)),
  );
}

function setAccount(credential: Credential, connection: Pick<Account, 'rest' | 'client'>): void {
  current = credential;
  const plugins = pluginsFor(credential);
  const ask = () => askToSignOut(connection.client, !!credential.id, signOut);
  account.set({ ...connection, user: credential.user, identity: credential, plugins, signOut: ask });
}

/** Asks the server which plug-ins it has now, since it may have been restarted with others. */
async function refresh(credential: Credential, client: Client): Promise<void> {
  const fresh = { ...credential, ...(await client.rest.json<object>('GET', '/sign-in')) };
  if (account.value?.client !== client) return;
  if (storedUser.read()?.token === fresh.token) storedUser.write(fresh);
  setAccount(fresh, account.value);
}

function switchTo(credential: Credential | undefined, leave = (client: Client) => client.close()): void {
  if (credential?.token === current?.token) return;
  const previous = account.value?.client;
  closeDialog();
  toast.dismiss();
  current = credential;
  if (credential)
    setAccount(
      credential,
      connect(credential, () => onRefused(credential)),
    );
  else account.set(undefined);
  const client = account.value?.client;
  client?.status$
    .pipe(distinctUntilKeyChanged('connection'))
    .subscribe(
      ({ connection }) => connection === 'online' && void refresh(credential!, client).catch(() => {}),
    );
  // The previous client releases its outbox on closing, and the next one takes it over on waking.
  if (previous) void leave(previous).then(() => client?.wake());
}

/** Asks for a new sign-in after the server refused this one. Only unsent changes stay on the device. */
function onRefused({ token, user }: Credential): void {
  if (current?.token !== token) return;
  const waiting = account.value!.client?.status.pending
    ? ` Unsent changes stay on this device, and go out when ${user} is back.`
    : '';
  for (const each of [storedUser, storedAuditor]) if (each.read()?.token === token) each.write();
  // The sign-in that is under way may be the same user's, who needs what is cached.
  if (attempt.value.busy) return switchTo(undefined);
  attempt.set({ problem: `Your sign-in has expired or was revoked. Sign in again.${waiting}` });
  eraseFailedMoves(user);
  switchTo(undefined, erase);
}

/** Signs in with a link or a token, as pasted. */
export async function signIn(text: string): Promise<void> {
  // This takes a link's code out of the address bar and the browser's history, and resets the previous user's address.
  history.replaceState(null, '', location.pathname);
  route.set([]);
  attempt.set({ busy: true });
  try {
    const code = codeIn(text);
    const token = text.trim();
    if (code === undefined && !/^[!-~]+$/.test(token))
      throw new Error('That is neither a sign-in link nor a token.');
    const credential =
      code === undefined
        ? { ...(await restWith(token).json<Credential>('GET', '/sign-in')), token }
        : await restWith('none').json<Credential>('POST', '/sign-in', { code });
    const previous = current?.user;
    storedAuditor.write();
    (credential.scope === 'auditor' ? storedAuditor : storedUser).write(credential);
    switchTo(credential);
    if (previous && previous !== credential.user) toast(`Signed in as ${credential.user}`);
    attempt.set({});
  } catch (error) {
    attempt.set({ problem: messageOf(error) });
    if (account.value) toast.error('That link didn’t sign you in', { description: messageOf(error) });
  }
}

/** Erases the user's data from this browser, and ends a token that came from a link. */
function signOut(): void {
  const { user, client } = account.value!;
  const { id, token } = current!;
  (client ? storedUser : storedAuditor).write();
  if (client) clearStored(user);
  switchTo(storedUser.read(), async (previous) => {
    await erase(previous);
    // Blocked storage holds nothing.
    await eraseStorage(user).catch(() => {});
  });
  attempt.set({});
  if (id) endToken(token);
}

function followLink(): void {
  if (codeIn(location.hash) !== undefined) void signIn(location.hash);
}

/** Resumes the stored sign-in, and follows links and other tabs from then on. */
export function start(): void {
  const resume = () => switchTo(storedAuditor.read() ?? storedUser.read());
  endTokensLeft();
  followLink();
  resume();
  addEventListener('hashchange', followLink);
  storedUser.watch(resume);
}
