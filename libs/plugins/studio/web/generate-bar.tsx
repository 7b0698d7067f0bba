import { SlidersHorizontal, Sparkles } from 'lucide-react';
import { useEffect, useState } from 'react';
import { useStatus } from 'turnback/react';
import { Button, Form, IconButton, Notice, me, openDialog, showsRecord, useAtom } from 'turnback/ui';
import { PROMPT_LIMIT } from '../kind/index.js';
import { generationOf } from './generation.js';
import { ParametersDialog, describeParameters, type ParametersProps } from './parameters-dialog.js';

/** Asks the server's image service for the next iteration. The prompt stays, to be varied. */
export function GenerateBar({ stream, parameters }: ParametersProps) {
  const generation = generationOf(stream.name);
  const { prompt, request, failure } = useAtom(generation.state);
  const isOffline = useStatus(me().client).connection === 'offline';
  const cancel = (
    <Button disabled={request?.cancelling || isOffline} onClick={() => void generation.cancel()}>
      {request?.cancelling ? 'Cancelling…' : 'Cancel'}
    </Button>
  );

  return (
    <Form className="studio-bar stack" onSubmit={() => void generation.start()}>
      {failure && <Notice tone="danger">{failure}</Notice>}
      {request && (
        <Notice icon={Sparkles} action={cancel}>
          {isOffline ? 'You are offline. The image may still be made.' : 'Making the image.'}{' '}
          <Elapsed since={request.since} />
        </Notice>
      )}
      <div className="row">
        <input
          className="input"
          aria-label="Prompt"
          placeholder="Describe an image"
          dir="auto"
          maxLength={PROMPT_LIMIT}
          value={prompt}
          onChange={(event) => generation.update({ prompt: event.target.value })}
        />
        <IconButton
          icon={SlidersHorizontal}
          label="Parameters"
          onClick={() => openDialog(<ParametersDialog stream={stream} parameters={parameters} />)}
        />
        <Button
          type="submit"
          look="primary"
          icon={Sparkles}
          disabled={!!request || isOffline || !prompt.trim()}
        >
          {request ? 'Generating…' : 'Generate'}
        </Button>
      </div>
      <p className="muted small" {...(!isOffline && showsRecord('parameters'))}>
        {isOffline ? 'Generating needs a connection.' : `Next image: ${describeParameters(parameters)}`}
      </p>
    </Form>
  );
}

/** Minutes and seconds since a time. */
function Elapsed({ since }: { readonly since: number }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 250);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.max(0, Math.floor((now - since) / 1000));
  return (
    <span className="muted" role="timer" aria-label="Time elapsed">
      {Math.floor(seconds / 60)}:{`${seconds % 60}`.padStart(2, '0')}
    </span>
  );
}
