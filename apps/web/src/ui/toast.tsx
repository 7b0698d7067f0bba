import { CircleAlert } from 'lucide-react';
import { Toaster, toast } from 'sonner';

export { toast };

/** Where toasts appear: clear of the composer and of a phone's bottom bar. The frame has one. */
export function ToastOutlet() {
  return (
    <Toaster
      position="bottom-center"
      offset={{ bottom: 24 }}
      mobileOffset={{ bottom: 'calc(84px + env(safe-area-inset-bottom))' }}
      style={{ '--width': '420px' } as React.CSSProperties}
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
