import { useEffect, useState } from 'react';
import { useStatus } from '#react';
import { me } from '../account/account.js';
import { reasonOf } from '../ui/index.js';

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
      (error: unknown) => wanted && setLast({ load, failure: reasonOf(error) }),
    );
    return () => void (wanted = false);
  }, [load, online, done]);
  return last.load === load ? last : {};
}
