export const STREAM_RULE = '<kind>:<name>, with a name of 1 to 128 letters, digits, “.”, “_” or “-”';

export function isStreamName(value: unknown): value is string {
  return typeof value === 'string' && /^[A-Za-z][\w.-]{0,127}:[\w.-]{1,128}$/.test(value);
}

/** The kind's name in a stream's name. */
export function kindNameOf(stream: string): string {
  return stream.slice(0, stream.indexOf(':'));
}
