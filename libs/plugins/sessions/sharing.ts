/** The checks before a change of membership, in the app and on the command line. */
import { withQuery, type Rest } from 'turnback/client/rest';
import type { Role } from 'turnback/engine';
import type { TurnbackError } from 'turnback/protocol/problem';

/** Whether the server knows a user of this name. One that is mounted in another app doesn't say, which counts as yes. */
export function isKnown(rest: Rest, user: string): Promise<boolean> {
  return rest.json<{ known: boolean }>('GET', withQuery('/sign-in/known', { user })).then(
    ({ known }) => known,
    (error: TurnbackError) => error.code === 'not_found' || Promise.reject(error),
  );
}

/** A warning about a name that may be misspelt. */
export function doubtAbout(rest: Rest, user: string): Promise<string | undefined> {
  return isKnown(rest, user).then(
    (known) => (known ? undefined : `Nobody named “${user}” has signed in here. Check the spelling.`),
    () => `The name “${user}” can’t be checked just now. Check the spelling.`,
  );
}

/** Why `user` should not stop being an owner, if nobody who can sign in would own the space then. */
export async function lockOutReason(
  rest: Rest,
  members: Readonly<Record<string, { readonly role: Role }>>,
  user: string,
): Promise<string | undefined> {
  if (members[user]?.role !== 'owner') return undefined;
  const others = Object.keys(members).filter((each) => each !== user && members[each]!.role === 'owner');
  for (const other of others) if (await isKnown(rest, other)) return undefined;
  return others.length
    ? `Nobody could manage this space then: ${others.join(', ')} has never signed in. Make someone else an owner first.`
    : 'You are the only owner. Make someone else an owner first.';
}
