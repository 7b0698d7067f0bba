/** The links between an event and the undos, redos and reverts of it. */
import { outcomeFor } from '#audit/inquiry';
import type { Event } from '#engine';
import { useEvent } from './admin-api.js';

type GoTo = (seq: number) => void;

/** The event that is shown, and how to show another. */
export interface PositionProps {
  readonly stream: string;
  readonly seq: number;
  readonly goTo: GoTo;
}

interface LinkProps {
  readonly to: number;
  readonly goTo: GoTo;
  readonly children: string;
}

export function Link({ to, goTo, children }: LinkProps) {
  return (
    <button type="button" className="badge audit-link" onClick={() => goTo(to)}>
      {children}
    </button>
  );
}

interface TargetProps {
  readonly revert: Event;
  readonly target: number;
  readonly goTo: GoTo;
}

/** A link from a bulk revert to one of its targets, which says whether it took that one back. */
export function TargetLink(props: TargetProps) {
  const { revert, target, goTo } = props;
  if (revert.skipped?.some((skip) => skip.target === target)) return <SkippedLink {...props} />;
  return <Link to={target} goTo={goTo}>{`Revert of ${target}`}</Link>;
}

/** Only the target tells whether the records that were skipped are all that it wrote. */
function SkippedLink({ revert, target, goTo }: TargetProps) {
  const { event } = useEvent(revert.stream, target);
  if (event?.seq !== target) return null;
  const text = outcomeFor(event, revert) === 'failed' ? 'Skipped' : 'Partial revert of';
  return <Link to={target} goTo={goTo}>{`${text} ${target}`}</Link>;
}
