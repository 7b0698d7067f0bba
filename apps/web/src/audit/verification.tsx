import { ShieldAlert, ShieldCheck, ShieldQuestion } from 'lucide-react';
import { useCallback, useEffect, useState } from 'react';
import { Button, Notice, count, reasonOf } from '../ui/index.js';
import { ask } from './ask.js';

interface Verdict {
  readonly events: number;
  readonly erased: readonly { stream: string; to: number }[];
  readonly trusted: { invalidSkips: number; fileMerges: number };
  readonly fault?: { stream?: string; seq?: number; cause: string };
}

/** Has the server verify one stream, or all, and shows the result. With `atOnce`, it doesn't wait to be asked. */
export function Verification({
  stream,
  atOnce = false,
}: {
  readonly stream?: string;
  readonly atOnce?: boolean;
}) {
  const [outcome, setOutcome] = useState<Verdict | { error: string } | 'busy'>();
  const verify = useCallback(() => {
    setOutcome('busy');
    ask<Verdict>('verify', { streams: stream ? [stream] : [] }).then(setOutcome, (error: unknown) =>
      setOutcome({ error: reasonOf(error) }),
    );
  }, [stream]);
  useEffect(() => {
    if (atOnce) verify();
  }, [atOnce, verify]);

  const action = (
    <Button disabled={outcome === 'busy'} onClick={verify}>
      Verify
    </Button>
  );
  if (!outcome || outcome === 'busy') {
    const idle = `Check the hashes, inverses and undos of ${stream ? 'this stream' : 'every stream'}.`;
    return (
      <Notice icon={ShieldQuestion} action={action}>
        {outcome ? 'Verifying…' : idle}
      </Notice>
    );
  }
  if ('error' in outcome)
    return (
      <Notice tone="warning" action={action}>
        Couldn’t verify: {outcome.error}
      </Notice>
    );

  const { events, erased, trusted, fault } = outcome;
  if (fault) {
    return (
      <Notice tone="danger" icon={ShieldAlert} action={action}>
        <strong>Verification failed</strong>
        {fault.stream && ` at ${fault.stream}, event ${fault.seq}`}: {fault.cause}.
      </Notice>
    );
  }
  const gone = erased.reduce((sum, { to }) => sum + to, 0);
  return (
    <Notice tone={gone ? 'warning' : undefined} icon={ShieldCheck} action={action}>
      <strong>{gone ? 'Consistent' : 'Verified'}</strong> by the server: {count(events, 'event')}
      {gone > 0 && `, of which ${gone.toLocaleString('en')} erased`}.
      {trusted.invalidSkips + trusted.fileMerges > 0 &&
        ` Taken on trust: ${count(trusted.invalidSkips, 'invalid skip')} and ${count(trusted.fileMerges, 'file merge')}.`}
    </Notice>
  );
}
