/** The codes of refusals, each with its HTTP status. */
export const STATUS = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  busy: 409,
  nothing_to_undo: 409,
  nothing_to_redo: 409,
  too_large: 413,
  id_reused: 422,
  rate_limited: 429,
  internal: 500,
  unavailable: 503,
};

/** Why a command or request was not carried out. `…_offline` names a remote worker that is not connected. */
export type RefusalCode = keyof typeof STATUS | `${string}_offline`;

export function isRefusalCode(code: unknown): code is RefusalCode {
  return typeof code === 'string' && (Object.hasOwn(STATUS, code) || /^[a-z]+_offline$/.test(code));
}

/** A value that a command which waited offline would have overwritten. Both sides are JSON, cut short, or `nothing`. */
export interface Overwrite {
  readonly path: string;
  readonly theirs: string;
  readonly yours: string;
}

/** An expected "no", returned as a value. It changes nothing. */
export interface Refusal {
  readonly refused: true;
  readonly code: RefusalCode;
  readonly detail: string;
  /** Set if it was refused so as not to overwrite a later change: the first few values at stake. */
  readonly overwrites?: readonly Overwrite[];
}

/** Makes a refusal. `detail` is shown to people, so it should name the cause. */
export function refuse(code: RefusalCode, detail: string): Refusal {
  if (!isRefusalCode(code))
    throw new TypeError(`refuse takes a code first, such as 'conflict', not “${String(code)}”`);
  return { refused: true, code, detail };
}

export function isRefusal(value: unknown): value is Refusal {
  return (value as Partial<Refusal> | null | undefined)?.refused === true;
}

/** The answer for a stream that doesn't exist, and for one that the caller may not know of. */
export function noSuchStream(stream: string): Refusal {
  return refuse('not_found', `There is no stream ${stream}, or you are not a member of it`);
}
