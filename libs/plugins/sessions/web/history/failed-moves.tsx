import { X } from 'lucide-react';
import {
  Button,
  IconButton,
  canForce,
  dismissFailure,
  force,
  formatTime,
  type FailedMove,
} from 'turnback/ui';

interface FailedMovesProps {
  readonly moves: readonly FailedMove[];
  readonly canEdit: boolean;
}

/** The part of the history that didn't go through, with what stood in its way. */
export function FailedMoves({ moves, canEdit }: FailedMovesProps) {
  if (!moves.length) return null;
  return (
    <>
      <h3 className="nav-heading row">Didn’t go through</h3>
      <ol className="failed" aria-label="Didn’t go through">
        {moves.map((move) => (
          <li key={move.id} className="row">
            <div className="grow">
              <div className="label">{move.label}</div>
              <p className="muted small">{move.reasons.join(', ')}</p>
              <p className="muted small">
                {move.partial ? 'Only partly' : 'Not'} {move.direction}ne ·{' '}
                <time dateTime={move.at}>{formatTime(move.at)}</time>
              </p>
              {canEdit && canForce(move) && (
                <Button onClick={() => force(move.id)}>
                  {move.forced ? 'Waiting to force…' : `Force ${move.direction}`}
                </Button>
              )}
            </div>
            <IconButton icon={X} label={`Dismiss: ${move.label}`} onClick={() => dismissFailure(move.id)} />
          </li>
        ))}
      </ol>
    </>
  );
}
