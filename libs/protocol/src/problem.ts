import { STATUS, type Overwrite, type Refusal, type RefusalCode } from '#engine/refusal';

export { STATUS };

/** Every remote worker's `…_offline` is a 409. */
const statusOf = (code: RefusalCode) => STATUS[code as keyof typeof STATUS] ?? 409;

/** A refusal on the wire: the members of an RFC 9457 problem that programs rely on. */
export interface Problem extends Pick<Refusal, 'overwrites'> {
  readonly status: number;
  readonly code: RefusalCode;
  readonly detail: string;
}

export function problemOf({ code, detail, overwrites }: Omit<Refusal, 'refused'>): Problem {
  return { status: statusOf(code), code, detail, ...(overwrites && { overwrites }) };
}

/** Whether the same command should be sent again later. */
export function isTransient(code: RefusalCode): boolean {
  return code === 'rate_limited' || code === 'unavailable';
}

/** A refusal as an exception, for callers that await an answer. */
export class TurnbackError extends Error implements Problem {
  override readonly name = 'TurnbackError';
  readonly status: number;
  /** What a person can do about it, where the client knows. It is never sent. */
  declare hint?: string;

  constructor(
    readonly code: RefusalCode,
    readonly detail: string,
    readonly overwrites?: readonly Overwrite[],
  ) {
    super(detail);
    this.status = statusOf(code);
  }

  static from({ code, detail, overwrites }: Omit<Refusal, 'refused'>): TurnbackError {
    return new TurnbackError(code, detail, overwrites);
  }
}
