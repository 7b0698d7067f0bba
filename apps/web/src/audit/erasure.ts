import { useEffect, useState } from 'react';
import { rest } from '#ui';
import { adminPath, type StreamInfo } from './admin-api.js';

const POLL_MS = 2000;

const get = <T>(path: string, query: Record<string, string | number>) =>
  rest().json<T>('GET', `/admin/${adminPath(path, query)}`);

/**
 * A key that changes when a stream is erased, and again when that erasure has finished, so that all which was read
 * is dropped. The audit screen has no subscription, so it polls.
 */
export function useErasureKey(info: StreamInfo | undefined): string {
  const [key, setKey] = useState('');
  useEffect(() => {
    if (!info) return;
    const { stream } = info;
    let finished = info.baseline;
    async function poll() {
      const { streams } = await get<{ streams: StreamInfo[] }>('streams', { prefix: stream, limit: 1 });
      const { baseline = finished, erased = finished } = streams[0] ?? {};
      if (baseline === finished) return;
      finished = erased;
      setKey(`${baseline} ${finished}`);
    }
    const timer = setInterval(() => void poll().catch(() => {}), POLL_MS);
    return () => clearInterval(timer);
  }, [info]);
  return key;
}
