import { CircleAlert } from 'lucide-react';
import { Toaster, toast } from 'sonner';
import { messageOf } from './message.js';

export { toast };

/** Keeps the toasts' height in `--toast-room`, so that a layout can end above them and none covers a button. */
function reserveRoom(toasts: HTMLElement | null) {
  if (!toasts) return undefined;
  const observer = new ResizeObserver(() =>
    document.documentElement.style.setProperty('--toast-room', `${toasts.offsetHeight}px`),
  );
  observer.observe(toasts);
  return () => observer.disconnect();
}

/** Where toasts are rendered. A page has one. */
export function ToastOutlet() {
  return (
    <div ref={reserveRoom} className="toasts">
      <Toaster
        position="bottom-left"
        duration={6000}
        visibleToasts={100}
        expand
        closeButton
        icons={{ error: <CircleAlert /> }}
        toastOptions={{ unstyled: true, className: 'toast row', classNames: { actionButton: 'button' } }}
      />
    </div>
  );
}

/** Makes an error handler that shows a toast: `.catch(toastError("Couldn't pair"))`. */
export function toastError(what: string): (error: unknown) => void {
  return (error) => void toast.error(what, { description: messageOf(error), duration: 12_000 });
}
