/** Who is signed in. The screens are remounted for each account, so they may read it without subscribing. */
import type { Client, Rest } from '#client';
import { Atom } from '../controls/atom.js';
import type { WebPlugin } from '../plugin.js';

export interface Account {
  readonly user: string;
  /** The fields that the server's plug-ins add to `GET /v1/me`. */
  readonly identity?: object;
  readonly rest: Rest;
  /** Absent for an auditor. */
  readonly client?: Client;
  /** The plug-ins that are shown. */
  readonly plugins: readonly WebPlugin[];
  readonly signOut?: () => void;
}

export const account = new Atom<Account | undefined>(undefined);

/** The signed-in user. An auditor's screen can't use the `client`. */
export const me = () => account.value as Account & { readonly client: Client };

/** The REST client of whoever is signed in. */
export const rest = (): Rest => me().rest;
