import { ShieldAlert, ShieldCheck, ShieldQuestion } from 'lucide-react';
import { Button, Notice, count } from '#ui';
import type { Checking } from './checking.js';

interface VerificationProps {
  readonly checking: Checking;
  /** Default: all. */
  readonly stream?: string;
}

/** What the server's verification found, and the button that asks for it. */
export function Verification({ checking: { outcome, refusal, verify }, stream }: VerificationProps) {
  const action = (
    <Button disabled={outcome === 'busy'} onClick={verify}>
      Verify
    </Button>
  );
  if (refusal !== undefined) {
    return (
      <Notice tone="danger" icon={ShieldAlert} action={action}>
        <strong>Verification failed</strong>, so what is shown here may be forged. {refusal}.
      </Notice>
    );
  }
  if (!outcome || outcome === 'busy') {
    const idle = `Check the hashes, inverses, undos and snapshots of ${stream ? 'this stream' : 'every stream'}.`;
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
  const taken = Object.entries({
    'invalid skip': trusted.invalidSkips,
    'forbidden undo': trusted.forbiddenUndos,
    'file merge': trusted.fileMerges,
    'inexact inverse': trusted.inexactInverses,
    'migrated change': trusted.migrations,
  }).flatMap(([what, number]) => (number ? count(number, what) : []));
  const gone = erased.reduce((sum, { to }) => sum + to, 0);
  return (
    <Notice tone={gone ? 'warning' : undefined} icon={ShieldCheck} action={action}>
      <strong>{gone ? 'Consistent' : 'Verified'}</strong> by the server: {count(events, 'event')}
      {gone > 0 && `, of which ${gone.toLocaleString('en')} erased`}.
      {taken.length > 0 && ` Taken on trust: ${taken.join(', ')}.`}
    </Notice>
  );
}
