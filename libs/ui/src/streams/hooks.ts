import { useEffect, useMemo, useState } from 'react';
import type { Stream } from '#client';
import type { Kind } from '#engine';
import { useStatus, useStream } from '#react';
import { me } from '../account/account.js';
import { messageOf } from '../controls/index.js';

/** Neither field is set while it loads. */
interface Loaded<T> {
  readonly value?: T;
  readonly failure?: string;
}

/** What `load` resolves to. Give it a stable function. One that failed is tried again on reconnecting. */
export function useLoaded<T>(load: (() => Promise<T>) | undefined): Loaded<T> {
  const online = useStatus(me().client).connection === 'online';
  const [last, setLast] = useState<Loaded<T> & { load?: typeof load }>({});
  const done = last.load === load && last.value !== undefined;

  useEffect(() => {
    if (done) return;
    let wanted = true;
    load?.().then(
      (value) => wanted && setLast({ load, value }),
      (error: unknown) => wanted && setLast({ load, failure: messageOf(error) }),
    );
    return () => void (wanted = false);
  }, [load, online, done]);
  return last.load === load ? last : {};
}

/** Opens a stream, and stays subscribed to it while the component is mounted. */
export function useOpenStream<K extends Kind>(name: string, kind: K): Stream<K> {
  const stream = useMemo(() => me().client.open(name, kind), [name, kind]);
  useEffect(() => {
    me().client.open(stream.name);
    return () => stream.close();
  }, [stream]);
  return stream;
}

/** Whether the user may change a stream. False until it has loaded. */
export function canEdit({ state }: Stream<Kind>): boolean {
  return (state?.members[me().user]?.role ?? 'viewer') !== 'viewer';
}

export const useCanEdit = (stream: Stream<Kind>): boolean =>
  useStream(stream, () => canEdit(stream)) ?? false;

const ASK_AGAIN_MS = 5000;

/** Keeps asking for a stream that the server refuses, since nothing is pushed when the user is made a member. */
export function useAskAgain(stream: Pick<Stream<Kind>, 'status'>): void {
  useEffect(() => {
    const { client } = me();
    const ask = () => {
      if (stream.status.error && client.status.connection === 'online' && !document.hidden) client.wake();
    };
    ask();
    const timer = setInterval(ask, ASK_AGAIN_MS);
    return () => clearInterval(timer);
  }, [stream]);
}
