/** A device's name in a header, which can hold only ASCII. The rest is percent-encoded UTF-8. */
export const DEVICE_HEADER = 'turnback-device';

/** The header that names a device. */
export function deviceHeader(name: string): Record<string, string> {
  return { [DEVICE_HEADER]: name.replace(/[^ -~]+/g, encodeURIComponent) };
}

/** The name in a header's value. It may hold UTF-8 unencoded, as curl sends it; any other “%” stands for itself. */
export function deviceIn(value: string): string {
  return value.replace(/(?:%[89a-f][0-9a-f]|[\x80-\xff])+/gi, (run) => {
    try {
      return decodeURIComponent(run.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`));
    } catch {
      return run;
    }
  });
}
