import { TurnbackError } from '#protocol';

/** A whole number from a query string, if it was given. */
export function wholeParam(name: string, text: unknown, least = 0): number | undefined {
  if (text === undefined) return undefined;
  if (typeof text === 'string' && /^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
  throw new TurnbackError('invalid', `${name} must be a whole number, ${least} or more`);
}
