/** Signing in by link or token, and out. */
import { Rest, type Client } from '#client';
import { route } from '../frame/route.js';
import { Store, closeDialog, reasonOf, toast } from '../ui/index.js';
import { SERVER_URL, account, accountFor, type Credential } from './account.js';
import { forget, kept } from './kept.js';

const keptUser = kept<Credential>('sign-in');
/** An auditor's sign-in lasts for one tab, and leaves the user's own alone. */
const keptAuditor = kept<Credential>('auditor', 'sessionStorage');

/** What the sign-in screen shows. */
export const attempt = new Store<{ readonly busy?: boolean; readonly problem?: string }>({});

const restWith = (token: string) => new Rest({ url: SERVER_URL, getToken: () => token });

const codeIn = (text: string) => /#code=([\w-]*)/.exec(text)?.[1];

async function erase(client: Client): Promise<void> {
  await client.signOut();
  await client.close();
}

function become(credential: Credential | undefined, leave = (client: Client) => client.close()): void {
  if (credential?.token === account.value?.credential.token) return;
  const previous = account.value?.client;
  closeDialog();
  toast.dismiss();
  const next = credential && accountFor(credential, () => lapse(credential));
  account.set(next);
  // It lets go of its outbox on closing, and the next client takes that over on waking.
  if (previous) void leave(previous).then(() => next?.client?.wake());
}

/** Asks for a new sign-in in place of one that the server has turned down. Only unsent changes stay on the device. */
function lapse({ token, user }: Credential): void {
  if (account.value?.credential.token !== token) return;
  const waiting = account.value.client?.status.pending
    ? ` Unsent changes stay on this device, and go out when ${user} is back.`
    : '';
  for (const each of [keptUser, keptAuditor]) if (each.read()?.token === token) each.write();
  // The sign-in that is under way may be the same user's, who needs what is cached.
  if (attempt.value.busy) return become(undefined);
  attempt.set({ problem: `Your sign-in has expired or was revoked. Sign in again.${waiting}` });
  become(undefined, erase);
}

/** Signs in with a link or a token, as pasted. */
export async function signIn(text: string): Promise<void> {
  // This takes a link's code out of the address bar and the browser's history, and any other user's place.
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
        ? { token, ...(await restWith(token).me()) }
        : await restWith('none').json<Credential>('POST', '/sign-in', { code });
    const previous = account.value?.credential.user;
    keptAuditor.write();
    (credential.home ? keptUser : keptAuditor).write(credential);
    become(credential);
    if (previous && previous !== credential.user) toast(`Signed in as ${credential.user}`);
    attempt.set({});
  } catch (error) {
    attempt.set({ problem: reasonOf(error) });
    if (account.value) toast.error('That link didn’t sign you in', { description: reasonOf(error) });
  }
}

/** Erases the user's data from this browser, but for unsent changes, and ends a token that came from a link. */
export async function signOut(): Promise<void> {
  const { credential, client, rest } = account.value!;
  (client ? keptUser : keptAuditor).write();
  if (client) forget(credential.user);
  become(keptUser.read(), erase);
  attempt.set({});
  // Offline, it is only forgotten: no other copy of it exists.
  if (credential.id) await rest.json('DELETE', '/sign-in').catch(() => {});
}

function followLink(): void {
  if (codeIn(location.hash) !== undefined) void signIn(location.hash);
}

/** Resumes the kept sign-in, and follows links and other tabs from then on. */
export function start(): void {
  const resume = () => become(keptAuditor.read() ?? keptUser.read());
  followLink();
  resume();
  addEventListener('hashchange', followLink);
  addEventListener('storage', ({ key }) => key === keptUser.key && resume());
}
