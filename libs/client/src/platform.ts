/** What differs in React Native, where the package's `imports` put `platform-native.ts` in this file's place. */

/** What the device tells a client. */
export interface DeviceListener {
  /** The app came to the foreground, or regained its network. */
  resume(this: void): void;
  offline(this: void): void;
}

interface Page {
  readonly document?: { readonly hidden: boolean };
  addEventListener?(type: string, listener: () => void): void;
  removeEventListener?(type: string, listener: () => void): void;
}

const page = globalThis as Page;

/** Follows the page's network and visibility. Returns the function that stops it. */
export function watchDevice({ resume, offline }: DeviceListener): () => void {
  const listeners = Object.entries({
    online: resume,
    offline,
    visibilitychange: () => page.document?.hidden || resume(),
  });
  for (const [type, listener] of listeners) page.addEventListener?.(type, listener);
  return () => listeners.forEach(([type, listener]) => page.removeEventListener?.(type, listener));
}

export async function sha256Of(bytes: Uint8Array<ArrayBuffer>): Promise<Uint8Array> {
  return new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));
}
