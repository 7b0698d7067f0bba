/** Whether what a screen shows has been checked against the chain, and what its verification found. */
import { createContext, useCallback, useEffect, useMemo, useState } from 'react';
import { messageOf, rest } from '#ui';

interface Verdict {
  readonly events: number;
  readonly erased: readonly { stream: string; to: number }[];
  readonly trusted: Record<
    'invalidSkips' | 'forbiddenUndos' | 'fileMerges' | 'inexactInverses' | 'migrations',
    number
  >;
  readonly fault?: { stream?: string; seq?: number; cause: string };
}

export interface Checking {
  readonly outcome?: Verdict | { error: string } | 'busy';
  /** Whether reads are checked. It holds whenever the outcome is shown as verified. */
  readonly checked: boolean;
  /** Why the server refused a checked read. The screen then shows what the database holds, unchecked. */
  readonly refusal?: string;
  readonly verify: () => void;
  readonly refuse: (reason: string) => void;
}

export const CheckingContext = createContext<Checking | undefined>(undefined);

/** Has the server verify one stream, or all. With `atOnce`, it doesn't wait to be asked. */
export function useChecking(stream?: string, atOnce = false): Checking {
  const [outcome, setOutcome] = useState<Checking['outcome']>();
  const [refusal, refuse] = useState<string>();
  const [wanted, setWanted] = useState(atOnce);
  const verify = useCallback(() => {
    setOutcome('busy');
    rest()
      .json<Verdict>('POST', '/admin/verify', { streams: stream ? [stream] : [] })
      .then(
        (verdict) => {
          setOutcome(verdict);
          setWanted(true);
          if (!verdict.fault) refuse(undefined);
        },
        (error: unknown) => setOutcome({ error: messageOf(error) }),
      );
  }, [stream]);
  useEffect(() => {
    if (atOnce) verify();
  }, [atOnce, verify]);
  const checked = wanted && refusal === undefined;
  return useMemo(() => ({ outcome, checked, refusal, verify, refuse }), [outcome, checked, refusal, verify]);
}
