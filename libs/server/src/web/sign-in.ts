/**
 * Sign-in links. A link's fragment, which browsers never send or log, holds a code that can be
 * exchanged once, on any node, for a token. That token is never an admin's, and it lasts no longer
 * than the credential that asked for the link.
 */
import { Inject, Injectable } from '@nestjs/common';
import { Log } from '#log';
import { TurnbackError } from '#protocol';
import type { Principal } from '../auth/authenticator.js';
import { OneTimeCodes } from '../auth/one-time-codes.js';
import { isReserved, Tokens } from '../auth/tokens.js';
import { OPTIONS, type Options } from '../options.js';
import { homeOf } from '../plugins/homes.js';
import { identityOf } from '../plugins/plugin.js';

/** How long a link lasts, in seconds, unless asked otherwise; and at most. */
export const LINK_SECONDS = { usual: 15 * 60, most: 24 * 3600 };

export const LINK_SCOPES = ['user', 'auditor'] as const;

export interface LinkRequest {
  readonly user: string;
  readonly scope: (typeof LINK_SCOPES)[number];
  readonly expiresIn?: number;
}

type Issuer = Pick<Principal, 'actor' | 'credential' | 'expiresAt'>;

interface Grant extends Omit<LinkRequest, 'expiresIn'> {
  readonly issuer: Issuer;
  /** The issuer's token, if it is one of Turnback's own. */
  readonly parent?: string;
}

const SPENT = 'This link has already been used, or has expired. Each link works once.';

@Injectable()
export class SignIn {
  private readonly codes: OneTimeCodes<Grant>;

  constructor(
    private readonly log: Log,
    private readonly tokens: Tokens,
    @Inject(OPTIONS) private readonly options: Options,
  ) {
    this.codes = new OneTimeCodes(log);
  }

  /** A new link to the app at `base`. */
  async link(
    base: string,
    { actor, credential, expiresAt }: Issuer,
    { user, scope, expiresIn = LINK_SECONDS.usual }: LinkRequest,
  ): Promise<{ url: string; expiresAt: string }> {
    if (isReserved(user)) throw new TurnbackError('invalid', `The user name “${user}” is reserved`);
    const until = new Date(Math.min(Date.now() + expiresIn * 1000, expiresAt ?? Infinity));
    const parent = this.tokens.get(credential) && credential;
    const grant: Grant = { user, scope, issuer: { actor, credential, expiresAt }, parent };
    const code = await this.codes.issue(grant, until);
    return { url: `${base}/#code=${code}`, expiresAt: until.toISOString() };
  }

  /** Exchanges a code for a token. */
  async redeem(code: string) {
    const grant = await this.codes.redeem(code);
    if (!grant) throw new TurnbackError('unauthorized', SPENT);

    const { user, scope, parent, issuer } = grant;
    const expiresIn = issuer.expiresAt && (issuer.expiresAt - Date.now()) / 1000;
    const sender = { actor: issuer.actor, credential: issuer.credential, device: null, privileged: true };
    const made = await this.tokens.create(sender, { user, scope, expiresIn, parent });
    return { ...made, user, scope, ...(scope === 'user' && (await this.describe(user))) };
  }

  /** What the app needs to know: the user's identity, and which plug-ins the server has. */
  async describe(user: string) {
    const { plugins } = this.options;
    const home = await homeOf(this.log, plugins, user);
    return { ...identityOf(plugins, { actor: user, home }), plugins: plugins.map(({ name }) => name) };
  }
}
