/**
 * Asks for confirmation before files change. It shows the host's dry run, and sends that run's `plan` with the
 * command, so the host does exactly what was shown, or nothing.
 */
import { LoaderCircle } from 'lucide-react';
import { useEffect, useState, type ReactNode } from 'react';
import { newId, type TurnbackError } from 'turnback/client';
import { useStream } from 'turnback/react';
import { Button, Dialog, InlineCode, Notice, closeDialog, rest, toast, toastError } from 'turnback/ui';
import { effectOf, isReversal, type Card, type HostedType } from '../kind/index.js';
import { explainRefusal, offersAll } from './refusals.js';
import { recordHostResponse, type WorkspaceProps } from './use-workspace.js';

export interface ChangeDialogProps extends WorkspaceProps {
  readonly title: string;
  readonly type: HostedType;
  readonly args: object;
  /** The text of the button that confirms. */
  readonly action: string;
  readonly danger?: boolean;
  /** What to say if the command would change nothing. */
  readonly idle?: string;
  readonly preview: (card: Card) => ReactNode;
  /** Replaces a refusal's message, if it returns anything. */
  readonly instead?: (refusal: TurnbackError) => ReactNode;
}

type Step =
  | { is: 'looking' | 'idle' }
  | { is: 'asking' | 'working'; card: Card; id: string }
  | { is: 'refused'; refusal: TurnbackError };

export function ChangeDialog(props: ChangeDialogProps) {
  const { workspace, title, type, action, danger, idle = 'Nothing would change.', preview, instead } = props;
  const [args, setArgs] = useState<object & { stop?: true; all?: true }>(props.args);
  const [stage, setStage] = useState<Step>({ is: 'looking' });
  const [dialog] = useState({ shown: true });
  useEffect(() => {
    dialog.shown = true;
    return () => void (dialog.shown = false);
  }, []);

  function refused(refusal: TurnbackError) {
    recordHostResponse(workspace, refusal);
    setStage({ is: 'refused', refusal });
  }

  useEffect(() => {
    setStage({ is: 'looking' });
    rest()
      .command(workspace.name, { type, args, dryRun: true })
      .then(({ preview: events = [] }) => {
        const card = events.map((event) => effectOf(event).card).find(Boolean);
        setStage(card ? { is: 'asking', card, id: newId() } : { is: 'idle' });
      }, refused);
  }, [args]);

  function confirm(card: Card, id: string) {
    setStage({ is: 'working', card, id });
    const plan = isReversal(card) ? card.plan : undefined;
    rest()
      .command(workspace.name, { id, type, args: { ...args, plan } })
      .then(
        ({ events }) => {
          if (dialog.shown) closeDialog();
          const done = events.map((event) => effectOf(event).card).find(Boolean);
          // Any other card appears where the user is looking.
          if (done?.kind === 'apply' || done?.kind === 'restore') toast(done.label);
        },
        (refusal: TurnbackError) =>
          dialog.shown
            ? refused(refusal)
            : toastError(`${action} didn’t work`)(explainRefusal(type, refusal).text),
      );
  }

  const isInTerminal = useStream(workspace, ({ leases, conversations }) =>
    Object.values(leases).some(({ conversation }) => conversations[conversation]?.observed),
  );
  const isBusy = stage.is === 'refused' && stage.refusal.code === 'busy';
  const canTakeAll =
    stage.is === 'refused'
      ? offersAll(stage.refusal)
      : stage.is === 'asking' &&
        isReversal(stage.card) &&
        stage.card.others.some(({ during, fate }) => during && fate === 'kept');
  return (
    <Dialog role="alertdialog" shape="wide" title={title}>
      {stage.is === 'looking' && (
        <p className="row muted" role="status">
          <LoaderCircle className="spin" /> Working out what would change…
        </p>
      )}
      {stage.is === 'idle' && <Notice>{idle}</Notice>}
      {stage.is === 'refused' &&
        (instead?.(stage.refusal) || (
          <Notice tone={isBusy ? 'warning' : 'danger'}>
            <InlineCode text={explainRefusal(type, stage.refusal).text} />
          </Notice>
        ))}
      {'card' in stage && preview(stage.card)}
      {'card' in stage && args.stop && (
        <Notice tone="warning">
          The run that has the folder is ended first.
          {isInTerminal && ' An agent in a terminal keeps working until you stop it there.'}
        </Notice>
      )}
      <footer className="question-foot row" role="none">
        <Button onClick={closeDialog}>
          {stage.is === 'looking' || stage.is === 'asking' ? 'Cancel' : 'Close'}
        </Button>
        {stage.is === 'refused' && !/^nothing_to_|^not_found$/.test(stage.refusal.code) && (
          <Button onClick={() => setArgs(isBusy ? { ...args, stop: true } : { ...args })}>
            {isBusy ? `${isInTerminal ? 'Free the folder' : 'Stop it'} and go on…` : 'Check again'}
          </Button>
        )}
        {canTakeAll && <Button onClick={() => setArgs({ ...args, all: true })}>Include those…</Button>}
        {'card' in stage && (
          <Button
            look={danger ? 'danger' : 'primary'}
            disabled={stage.is === 'working'}
            onClick={() => confirm(stage.card, stage.id)}
          >
            {stage.is === 'working' ? 'Working…' : action}
          </Button>
        )}
      </footer>
    </Dialog>
  );
}
