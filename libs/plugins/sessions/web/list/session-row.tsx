import { Bookmark, Ellipsis, Pin, SquareCheck } from 'lucide-react';
import { memo, useEffect, useId, useRef, type MouseEvent } from 'react';
import { useStream } from 'turnback/react';
import { IconButton, Menu, MenuItem, MenuSeparator, showsRecord, useAtom, useCanEdit } from 'turnback/ui';
import type { Session } from '../../kind/records.js';
import type { SpaceProps } from '../space.js';
import { ActionItems, actionFor, quickShortcut } from './actions.js';
import { openSession } from './commands.js';
import { dragSource, rowDropTarget } from './drag.js';
import { hrefTo } from './route.js';
import { cursor, menuRow, selection, targetsOf, toggle } from './selection.js';
import { describe, useShownStatus } from './status.js';
import { useSwipe } from './swipe.js';

interface RowProps extends SpaceProps {
  readonly id: string;
  readonly isOpen: boolean;
  /** Tab stops at one row only; arrows reach the rest. */
  readonly isTabStop: boolean;
}

/** One row. It watches its own record, so no other row's change renders it. */
export const SessionRow = memo(function SessionRow(props: RowProps) {
  const session = useStream(props.space, (state) => state.sessions[props.id]);
  return session && <RowContent {...props} session={session} />;
});

function RowMenuItems({ space, id }: Pick<RowProps, 'space' | 'id'>) {
  return (
    <>
      <ActionItems space={space} ids={targetsOf(id)} />
      <MenuSeparator />
      <MenuItem icon={SquareCheck} onSelect={() => toggle(id)}>
        {selection.value.has(id) ? 'Deselect' : 'Select'}
      </MenuItem>
    </>
  );
}

function RowContent({ space, id, isOpen, isTabStop, session }: RowProps & { readonly session: Session }) {
  const isSelected = useAtom(selection, (ids) => ids.has(id));
  const hasMenu = useAtom(menuRow, (open) => open === id);
  const focusRequest = useAtom(cursor, (at) => (at.id === id ? at : undefined));
  const status = useShownStatus(session);
  const link = useRef<HTMLAnchorElement>(null);
  const titleId = useId();
  const tabIndex = isTabStop ? 0 : -1;

  useEffect(() => {
    if (!focusRequest?.focus) return;
    focusRequest.focus = false;
    link.current!.focus({ preventScroll: true });
  }, [focusRequest]);

  const canEdit = useCanEdit(space);
  const quick = canEdit ? actionFor(quickShortcut(session), space, [id]) : undefined;
  const runQuick = () => quick?.run(space, [id]);
  const swipe = useSwipe((side) => (side === 'left' ? runQuick() : menuRow.set(id)));

  function onClick(event: MouseEvent) {
    event.preventDefault();
    const isTicking = event.ctrlKey || event.metaKey || event.shiftKey;
    if (!isTicking && !(selection.value.size && event.detail > 0)) return openSession(id);
    toggle(id, event.shiftKey);
    cursor.set({ id });
  }

  return (
    <div
      className="session"
      data-session={id}
      {...swipe}
      {...showsRecord('sessions', id)}
      {...dragSource(id, canEdit)}
      {...rowDropTarget(space, id)}
      onContextMenu={(event) => {
        event.preventDefault();
        menuRow.set(id);
      }}
    >
      <div className="session-under row" data-left={quick?.label} data-right="Actions" aria-hidden />
      <div className="session-face row">
        <label className="session-check">
          <span className={`dot ${status}`} />
          <input
            type="checkbox"
            aria-label={`Select ${session.title}`}
            tabIndex={-1}
            checked={isSelected}
            onChange={({ nativeEvent }) => toggle(id, (nativeEvent as PointerEvent).shiftKey)}
          />
        </label>
        <a
          ref={link}
          className="grow"
          href={hrefTo({ open: id })}
          draggable={false}
          tabIndex={tabIndex}
          aria-current={isOpen || undefined}
          onClick={onClick}
          onFocus={({ target }) =>
            target.matches(':focus-visible') && cursor.value.id !== id && cursor.set({ id })
          }
        >
          <span id={titleId} className="title clip" dir="auto">
            {session.title}
          </span>
          <span className="muted small clip">{describe(session, status)}</span>
        </a>
        <span className="marks row">
          {session.pinned && <Pin role="img" aria-label="Pinned" />}
          {session.bookmarked && <Bookmark className="bookmark" role="img" aria-label="Bookmarked" />}
        </span>
        <Menu
          open={hasMenu}
          onOpenChange={(open) => (open || hasMenu) && menuRow.set(open ? id : undefined)}
          trigger={
            <IconButton icon={Ellipsis} label="More actions" aria-describedby={titleId} tabIndex={tabIndex} />
          }
        >
          <RowMenuItems space={space} id={id} />
        </Menu>
      </div>
    </div>
  );
}
