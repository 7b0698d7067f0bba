/** Reads from the admin API, for the audit screen. */
import { useEffect, useState } from 'react';
import { rest } from '../account/account.js';
import { reasonOf } from '../ui/index.js';

/** How long a request waits for a newer one, as while a slider moves or a filter is typed. */
const SETTLE_MS = 60;

export interface StreamInfo {
  readonly stream: string;
  readonly seq: number;
  readonly baseline: number;
  readonly at: string;
  readonly creator: string;
}

/** A route under `/v1/admin`, with those of the parameters that have a value. */
export function routeOf(path: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : []));
  return `${path}?${new URLSearchParams(given).toString()}`;
}

export const ask = <T>(route: string, body?: object) =>
  rest().json<T>(body ? 'POST' : 'GET', `/admin/${route}`, body);

/** The answer to a route. The last one stays, marked `stale`, until the next has come. */
export function useAnswer<T>(route: string): { value?: T; error?: string; stale: boolean } {
  const [answer, setAnswer] = useState<{ route?: string; value?: T; error?: string }>({});
  useEffect(() => {
    let wanted = true;
    const timer = setTimeout(() => {
      ask<T>(route).then(
        (value) => wanted && setAnswer({ route, value }),
        (error: unknown) => wanted && setAnswer({ route, error: reasonOf(error) }),
      );
    }, SETTLE_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [route]);
  return { ...answer, stale: answer.route !== route };
}
