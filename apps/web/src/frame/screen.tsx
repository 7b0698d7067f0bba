import { ArrowLeft, Menu } from 'lucide-react';
import { useEffect, type ReactNode } from 'react';
import { Dialog, IconButton, openDialog } from '../ui/index.js';
import { Navigation } from './navigation.js';
import { navigate } from './route.js';

function openDrawer(): void {
  openDialog(
    <Dialog title="Turnback" shape="drawer">
      <Navigation inDrawer />
    </Dialog>,
  );
}

interface ScreenHeaderProps {
  readonly title: string;
  /** An address to go back to. Without it, a phone has the button that opens the navigation. */
  readonly back?: string;
  /** Buttons, at the right. */
  readonly children?: ReactNode;
}

/** The top of a `.screen`. Below it goes a `.screen-body`, which scrolls. */
export function ScreenHeader({ title, back, children }: ScreenHeaderProps) {
  useEffect(() => {
    document.title = `${title} · Turnback`;
    return () => void (document.title = 'Turnback');
  }, [title]);
  return (
    <header className="screen-header row">
      {back ? (
        <IconButton icon={ArrowLeft} label="Back" onClick={() => navigate(back)} />
      ) : (
        <IconButton className="phone-only" icon={Menu} label="Menu" onClick={openDrawer} />
      )}
      <h1 className="grow clip">{title}</h1>
      {children}
    </header>
  );
}
