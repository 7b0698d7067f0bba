import type { LucideIcon } from 'lucide-react';
import type { ComponentProps, MouseEvent, ReactNode } from 'react';
import { closeDialog } from '../controls/index.js';
import { navigate } from './route.js';

interface NavLinkProps {
  readonly href: string;
  readonly icon: LucideIcon;
  readonly current?: boolean;
  /** How many things are there. */
  readonly size?: number;
  readonly children: ReactNode;
}

/** A line of the navigation. On a phone, following it closes the drawer. */
export function NavLink({ href, icon: Icon, current, size, children }: NavLinkProps) {
  function follow(event: MouseEvent) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    closeDialog();
    navigate(href);
  }
  return (
    <a className="nav-item row" href={href} aria-current={current ? 'page' : undefined} onClick={follow}>
      <Icon />
      <span className="grow clip">{children}</span>
      {!!size && (
        <span className="muted small" aria-hidden>
          {size.toLocaleString('en')}
        </span>
      )}
    </a>
  );
}

/** A button that looks like a line of the navigation. */
export function NavButton({
  icon: Icon,
  children,
  ...rest
}: ComponentProps<'button'> & { readonly icon: LucideIcon }) {
  return (
    <button type="button" className="nav-item row" {...rest}>
      <Icon />
      <span className="grow clip">{children}</span>
    </button>
  );
}
