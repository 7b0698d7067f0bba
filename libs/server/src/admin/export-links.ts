import { Injectable } from '@nestjs/common';
import { Log } from '#log';
import { TurnbackError } from '#protocol';
import type { Principal } from '../auth/authenticator.js';
import { OneTimeCodes } from '../auth/one-time-codes.js';
import { Tokens } from '../auth/tokens.js';
import type { Sender } from '../dispatch/queued-command.js';

const LINK_MS = 60_000;

interface Grant {
  readonly who: Sender & { credential: string };
  readonly streams?: readonly string[];
}

/** A browser saves a long download straight to disk only from a plain link, which can carry no token. */
@Injectable()
export class ExportLinks {
  private readonly codes: OneTimeCodes<Grant>;

  constructor(
    log: Log,
    private readonly tokens: Tokens,
  ) {
    this.codes = new OneTimeCodes(log, 'export ');
  }

  async make(
    { actor, device, credential, privileged, expiresAt = Infinity }: Principal,
    streams: Grant['streams'],
  ) {
    const until = new Date(Math.min(Date.now() + LINK_MS, expiresAt));
    const code = await this.codes.issue({ who: { actor, device, credential, privileged }, streams }, until);
    return { path: `v1/admin/export/links/${code}`, expiresAt: until.toISOString() };
  }

  async redeem(code: string): Promise<Grant> {
    const grant = await this.codes.redeem(code);
    const credential = grant?.who.credential ?? '';
    if (grant && (credential === 'admin' || this.tokens.get(credential))) return grant;
    throw new TurnbackError(
      'unauthorized',
      'This download link has been used, or has expired. Ask for a new one',
    );
  }
}
