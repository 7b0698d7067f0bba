import * as Radix from '@radix-ui/react-dropdown-menu';
import type { LucideIcon } from 'lucide-react';
import { useState, type ReactElement, type ReactNode } from 'react';
import { useBackCloses } from './back.js';

interface MenuProps {
  /** The button that opens it. */
  readonly trigger: ReactElement;
  readonly align?: 'start' | 'end';
  /** For a menu that something other than its button opens too. */
  readonly open?: boolean;
  readonly onOpenChange?: (open: boolean) => void;
  readonly children: ReactNode;
}

export function Menu({ trigger, align = 'end', children, ...given }: MenuProps) {
  const [ownOpen, setOwnOpen] = useState(false);
  const { open = ownOpen, onOpenChange = setOwnOpen } = given;
  useBackCloses(open, () => onOpenChange(false));
  return (
    <Radix.Root modal={false} open={open} onOpenChange={onOpenChange}>
      {/* It opens on a click and not on a press, or a finger that starts to scroll on the button would open it. */}
      <Radix.Trigger
        asChild
        onPointerDown={(event) => event.preventDefault()}
        onClick={() => onOpenChange(!open)}
      >
        {trigger}
      </Radix.Trigger>
      <Radix.Portal>
        <Radix.Content className="menu" align={align} sideOffset={4} collisionPadding={8} loop>
          {children}
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}

interface MenuItemProps {
  readonly icon?: LucideIcon;
  /** The keys that do the same. */
  readonly hint?: string;
  readonly danger?: boolean;
  readonly disabled?: boolean;
  readonly onSelect: () => void;
  readonly children: ReactNode;
}

export function MenuItem({ icon: Icon, hint, danger, children, ...rest }: MenuItemProps) {
  return (
    <Radix.Item className={`menu-item row ${danger ? 'danger' : ''}`} {...rest}>
      {Icon && <Icon />}
      <span className="grow clip">{children}</span>
      {hint && (
        <kbd className="keyboard-only" aria-hidden>
          {hint}
        </kbd>
      )}
    </Radix.Item>
  );
}

export const MenuSeparator = Radix.Separator;
