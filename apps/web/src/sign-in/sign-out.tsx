/** Signing out: the warning before it, and ending the token after it. */
import type { Client } from '#client';
import type { TurnbackError } from '#protocol';
import { Confirm, count, openDialog, stored } from '#ui';
import { restWith } from './connect.js';

const RETRY_MS = 15_000;

/** Tokens that were signed out, and that the server has yet to end. They are never used for anything else. */
const toEnd = stored<string[]>('signed out');

async function end(token: string): Promise<void> {
  try {
    await restWith(token).json('DELETE', '/sign-in');
  } catch (error) {
    if ((error as TurnbackError).code !== 'unauthorized') return;
  }
  const left = toEnd.read()?.filter((each) => each !== token);
  toEnd.write(left?.length ? left : undefined);
}

/** Ends a token on the server, now or as soon as that can be reached. */
export function endToken(token: string): void {
  toEnd.write([...(toEnd.read() ?? []), token]);
  void end(token);
}

/** Keeps trying to end the tokens that were signed out offline, in this visit or an earlier one. */
export function endTokensLeft(): void {
  const endAll = () => toEnd.read()?.forEach((token) => void end(token));
  endAll();
  addEventListener('online', endAll);
  setInterval(endAll, RETRY_MS);
}

/** Asks first if the server can't be told now, or hasn't got every change. */
export function askToSignOut(client: Client | undefined, endsToken: boolean, signOut: () => void): void {
  const { connection = 'online', pending = 0 } = client?.status ?? {};
  const isOffline = connection !== 'online';
  if (!isOffline && !pending) return signOut();
  const description = [
    pending > 0 &&
      `${count(pending, 'change')} ${pending === 1 ? 'has' : 'have'} not been sent, and will be lost.`,
    'Drafts and all else of yours are erased from this device.',
    isOffline &&
      endsToken &&
      'The sign-in stays valid until this app can next reach the server, and ends then.',
  ];
  openDialog(
    <Confirm
      title={isOffline ? 'Sign out while offline?' : 'Sign out now?'}
      description={description.filter(Boolean).join(' ')}
      action="Sign out"
      danger
      onSubmit={signOut}
    />,
  );
}
