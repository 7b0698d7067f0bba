import { Copy, RefreshCw } from 'lucide-react';
import { useEffect, useRef, useState } from 'react';
import { encode } from 'uqr';
import { Button, Dialog, IconButton, Notice, formatTime, reasonOf, toast } from '../ui/index.js';
import { rest } from './account.js';

interface Link {
  readonly url: string;
  readonly expiresAt: string;
  readonly advice?: string;
}

function QrCode({ text }: { readonly text: string }) {
  const { data, size } = encode(text, { border: 3 });
  const path = data.flatMap((row, y) => row.map((dark, x) => (dark ? `M${x} ${y}h1v1h-1z` : ''))).join('');
  return (
    <svg className="qr-code" role="img" aria-label="QR code of the link" viewBox={`0 0 ${size} ${size}`}>
      <path d={path} shapeRendering="crispEdges" />
    </svg>
  );
}

export function PairDialog() {
  const [{ link, problem }, setAnswer] = useState<{ link?: Link; problem?: string }>({});
  const field = useRef<HTMLInputElement>(null);

  function renew() {
    rest()
      .json<Link>('POST', '/sign-in/links', {})
      .then(
        (made) => setAnswer({ link: made }),
        (error) => setAnswer({ problem: reasonOf(error) }),
      );
  }
  useEffect(renew, []);

  function copy() {
    // Where there is no clipboard to write to, it is at least selected.
    field.current!.select();
    void navigator.clipboard?.writeText(link!.url).then(() => toast('Copied the link'));
  }

  return (
    <Dialog
      title="Pair a device"
      description="Scan the code with your phone, or open the link there. It signs in as you."
    >
      {problem && (
        <Notice tone="danger" action={<Button onClick={renew}>Try again</Button>}>
          {problem}
        </Notice>
      )}
      {link && (
        <>
          <QrCode text={link.url} />
          <div className="row">
            <input ref={field} className="input" aria-label="Pairing link" readOnly value={link.url} />
            <Button icon={Copy} onClick={copy}>
              Copy
            </Button>
            <IconButton icon={RefreshCw} label="Make a new link" onClick={renew} />
          </div>
          <p className="muted small">It works once, until {formatTime(link.expiresAt)}.</p>
          {link.advice && (
            <Notice tone="warning">
              {link.advice.split('`').map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}
            </Notice>
          )}
        </>
      )}
    </Dialog>
  );
}
