import { setTimeout as sleep } from 'node:timers/promises';
import { createRemoteJWKSet, errors, jwtVerify, type CryptoKey, type JWTVerifyGetKey } from 'jose';
import { TurnbackError } from '#protocol';
import type { Authenticated, JwtOptions } from '../options.js';

/** How long a key that the provider has withdrawn is still honoured. */
const KEYS_KEPT_MS = 60_000;
/** Tokens that name unknown keys can't make this node ask the provider more often than this. */
const COOLDOWN_MS = 1000;
/** For a provider whose clock is ahead. Expiry is checked again by the caller, without it. */
const CLOCK_TOLERANCE_S = 30;

/** Checks a token. Rejects as `unauthorized` if it is bad, and with any other error if that can't be known. */
export type JwtCheck = (token: string) => Promise<Authenticated>;

/** Makes the check of an identity provider's JWTs. */
export function jwtCheck({ jwksUrl, issuer, audience }: JwtOptions): JwtCheck {
  const keys = createRemoteJWKSet(new URL(jwksUrl), {
    cacheMaxAge: KEYS_KEPT_MS,
    cooldownDuration: COOLDOWN_MS,
  });

  /** The keys that may have signed a token: more than one if it names none. */
  const candidates = async (
    asked: Parameters<JWTVerifyGetKey>,
    afterCooldown = false,
  ): Promise<CryptoKey[]> => {
    const wasCooling = keys.coolingDown;
    try {
      return [await keys(...asked)];
    } catch (error) {
      if (error instanceof errors.JWKSMultipleMatchingKeys) {
        const all = [];
        for await (const key of error) all.push(key);
        return all;
      }
      if (error instanceof errors.JOSENotSupported) return [];
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw new KeysUnavailable(error as Error);
      if (!wasCooling || afterCooldown) return [];
      // The key may be newer than the last fetch, and a refusal would sign its user out.
      await sleep(COOLDOWN_MS + 10);
      return candidates(asked, true);
    }
  };

  const claims = { issuer, audience, requiredClaims: ['sub', 'exp'], clockTolerance: CLOCK_TOLERANCE_S };
  return async (token) => {
    let untried: CryptoKey[] | undefined;
    const nextKey: JWTVerifyGetKey = async (...asked) => {
      const key = (untried ??= await candidates(asked)).pop();
      if (!key) throw new errors.JWKSNoMatchingKey('the identity provider has no key that fits it');
      return key;
    };
    for (;;) {
      try {
        const { payload } = await jwtVerify(token, nextKey, claims);
        return { user: payload.sub!, expiresAt: new Date(Math.min(payload.exp! * 1000, 8e15)) };
      } catch (error) {
        if (error instanceof KeysUnavailable) throw error;
        if (error instanceof errors.JWSSignatureVerificationFailed && untried?.length) continue;
        throw new TurnbackError('unauthorized', `The JWT is refused: ${(error as Error).message}`);
      }
    }
  };
}

class KeysUnavailable extends Error {
  constructor({ message }: Error) {
    super(`The identity provider's keys can't be fetched: ${message}`);
  }
}
