import { CircleAlert } from 'lucide-react';
import { Toaster, toast } from 'sonner';
import { useIsDialogOpen } from './dialog.js';

export { toast };

/** Where toasts appear: over the list, clear of the composer. The frame has one. */
export function ToastOutlet() {
  // On a phone a dialog is a sheet, which has the bottom of the screen.
  const isAtTop = useIsDialogOpen() && matchMedia('(width < 760px)').matches;
  return (
    <Toaster
      position={isAtTop ? 'top-center' : 'bottom-left'}
      offset={{ bottom: 20, left: 'var(--toast-left)' }}
      mobileOffset={{ bottom: 'calc(84px + env(safe-area-inset-bottom))' }}
      style={{ '--width': '436px' } as React.CSSProperties}
      duration={6000}
      gap={8}
      expand
      closeButton
      icons={{ error: <CircleAlert /> }}
      toastOptions={{ unstyled: true, className: 'toast row', classNames: { actionButton: 'button' } }}
    />
  );
}

/** Why something failed, in words. */
export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Says what could not be done, and why: `.catch(complain("Couldn't pair"))`. */
export function complain(what: string): (error: unknown) => void {
  return (error) => void toast.error(what, { description: reasonOf(error), duration: 12_000 });
}
