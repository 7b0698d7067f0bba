/** Reads from the admin API, for the audit screen. */
import { useContext, useEffect, useRef, useState } from 'react';
import type { Event } from '#engine';
import type { TurnbackError } from '#protocol';
import { messageOf, rest } from '#ui';
import { CheckingContext } from './checking.js';

/** A request that comes this soon after another waits as long for a newer one, as while a slider moves. */
const DEBOUNCE_MS = 60;

const SLOW_MS = 2000;

export interface StreamInfo {
  readonly stream: string;
  readonly seq: number;
  readonly baseline: number;
  readonly erased: number;
  readonly at: string;
  readonly creator: string;
}

/** A route under `/v1/admin`, with those of the parameters that have a value. */
export function adminPath(path: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : []));
  return `${path}?${new URLSearchParams(given).toString()}`;
}

interface Answer<T> {
  readonly value?: T;
  readonly error?: string;
}

/**
 * The response to a GET. The last one stays, marked `stale`, until the next has come; after two seconds
 * that `isSlow`. While the screen's reads are checked, no answer that was not checked is given.
 */
export function useAdminQuery<T>(
  route: string | undefined,
): Answer<T> & { stale: boolean; isSlow?: boolean } {
  const { checked = false, refuse } = useContext(CheckingContext) ?? {};
  const [answer, setAnswer] = useState<Answer<T> & { route?: string; checked?: boolean }>({});
  const [slowRoute, setSlowRoute] = useState<string>();
  const askedAt = useRef(-Infinity);
  useEffect(() => {
    if (route === undefined) return;
    const delay = performance.now() - askedAt.current < DEBOUNCE_MS ? DEBOUNCE_MS : 0;
    askedAt.current = performance.now();
    let wanted = true;
    const slow = setTimeout(() => setSlowRoute(route), SLOW_MS);
    const timer = setTimeout(() => {
      rest()
        .json<T>('GET', `/admin/${route}${checked ? '&checked=true' : ''}`)
        .then(
          (value) => wanted && setAnswer({ route, checked, value }),
          (error: TurnbackError) => {
            if (checked && error.code === 'conflict') refuse?.(messageOf(error));
            else if (wanted) setAnswer({ route, checked, error: messageOf(error) });
          },
        );
    }, delay);
    return () => {
      wanted = false;
      clearTimeout(timer);
      clearTimeout(slow);
      setSlowRoute(undefined);
    };
  }, [route, checked, refuse]);
  if (route === undefined) return { stale: false };
  const last = checked && !answer.checked ? {} : answer;
  const stale = last.route !== route;
  return { ...last, stale, isSlow: stale && slowRoute === route };
}

/** One event of a stream, or the one asked for before while it is `stale`. */
export function useEvent(stream: string, seq: number): { event?: Event; stale: boolean } {
  const route = adminPath(`streams/${stream}/events`, { after: seq - 1, limit: 1 });
  const { value, stale } = useAdminQuery<{ events: Event[] }>(route);
  return { event: value?.events[0], stale };
}
