/** One dialog is open at a time, and any code can open it: a menu item, a key or a toast. */
import * as Radix from '@radix-ui/react-dialog';
import { X } from 'lucide-react';
import { Fragment, useState, type ReactNode } from 'react';
import { Atom, useAtom } from './atom.js';
import { useBackCloses } from './back.js';
import { Button, IconButton } from './button.js';
import { Field, Form } from './form.js';
import { Notice } from './notices.js';
import { useSubmit } from './submit.js';

const shown = new Atom<{ readonly dialog?: ReactNode; readonly key: number }>({ key: 0 });

/** Where the focus was before the dialog opened, and goes back to. */
let opener: Element | null = null;

/** Shows a `<Dialog>`, or a component that renders one, in place of any that is open. */
export function openDialog(dialog: ReactNode): void {
  // A menu's item will be gone by then, so the focus returns to its button.
  const menuButton = document.activeElement?.closest('[role=menu]')?.getAttribute('aria-labelledby');
  if (!shown.value.dialog) opener = menuButton ? document.getElementById(menuButton) : document.activeElement;
  shown.set({ dialog, key: shown.value.key + 1 });
}

export function closeDialog(): void {
  shown.set({ key: shown.value.key });
}

/** Whether a dialog or a menu is open. No shortcut acts on the page behind one. */
export const isPageCovered = () => !!document.querySelector('[role=dialog], [role=alertdialog], [role=menu]');

/** Where open dialogs are rendered. A page has one. */
export function DialogOutlet() {
  const { dialog, key } = useAtom(shown);
  useBackCloses(!!dialog, closeDialog);
  return <Fragment key={key}>{dialog}</Fragment>;
}

interface DialogProps {
  readonly title: string;
  readonly description?: ReactNode;
  /** `wide` suits diffs and tables; a `drawer` comes in from the side. */
  readonly shape?: 'wide' | 'drawer';
  readonly role?: 'dialog' | 'alertdialog';
  readonly children?: ReactNode;
}

function focusFirstField(event: Event): void {
  event.preventDefault();
  const dialog = event.target as HTMLElement;
  const first = dialog.querySelector<HTMLElement>('[data-autofocus]') ?? dialog;
  first.focus();
  if (first instanceof HTMLInputElement) first.select();
}

function restoreFocus(event: Event): void {
  event.preventDefault();
  if (document.activeElement === document.body && opener instanceof HTMLElement) opener.focus();
}

/** A modal: centred on a desktop, a sheet on a phone. The element with `data-autofocus` gets the focus. */
export function Dialog({ title, description, shape, role = 'dialog', children }: DialogProps) {
  return (
    <Radix.Root open onOpenChange={closeDialog}>
      <Radix.Portal>
        {/* The second press of a double click on the dialog's opener lands here, and must not close it. */}
        <Radix.Overlay
          className="scrim"
          onMouseDown={(event) => event.preventDefault()}
          onClick={({ detail }) => detail < 2 && closeDialog()}
        />
        <Radix.Content
          role={role}
          className={`dialog ${shape ?? ''}`}
          {...(description ? {} : { 'aria-describedby': undefined })}
          onOpenAutoFocus={focusFirstField}
          onCloseAutoFocus={restoreFocus}
          onInteractOutside={(event) => event.preventDefault()}
        >
          <header className="row" role="none">
            <Radix.Title className="grow">{title}</Radix.Title>
            <IconButton icon={X} label="Close" onClick={closeDialog} />
          </header>
          <div className="stack">
            {description && <Radix.Description className="muted">{description}</Radix.Description>}
            {children}
          </div>
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}

interface FormProps {
  /** The text of the button that submits it. */
  readonly action: string;
  readonly danger?: boolean;
  readonly disabled?: boolean;
  /** If it returns a promise or a command that then fails, the dialog stays open and says why. */
  readonly onSubmit: () => unknown;
  /** This dialog with what has been typed. It is offered if the command is refused after the dialog has closed. */
  readonly filledIn?: ReactNode;
  readonly children?: ReactNode;
}

/** A dialog's fields, with Cancel and one action. Either closes the dialog. */
export function DialogForm({ action, danger, disabled, onSubmit, filledIn, children }: FormProps) {
  // By then another dialog may have taken this one's place.
  const [key] = useState(shown.value.key);
  const { submit, busy, problem } = useSubmit(
    onSubmit,
    () => shown.value.key === key && closeDialog(),
    filledIn ? () => openDialog(filledIn) : undefined,
  );
  return (
    <Form onSubmit={submit}>
      {children}
      {problem && <Notice tone="danger">{problem}</Notice>}
      <footer className="row" role="none">
        <Button onClick={closeDialog}>Cancel</Button>
        <Button type="submit" look={danger ? 'danger' : 'primary'} disabled={disabled || busy}>
          {action}
        </Button>
      </footer>
    </Form>
  );
}

/** Asks for confirmation. */
export function Confirm({
  title,
  description,
  ...form
}: Pick<DialogProps, 'title' | 'description'> & FormProps) {
  return (
    <Dialog role="alertdialog" title={title} description={description}>
      <DialogForm {...form} />
    </Dialog>
  );
}

interface PromptProps
  extends Pick<DialogProps, 'title' | 'description' | 'children'>, Pick<FormProps, 'action'> {
  readonly label: string;
  readonly initial?: string;
  readonly onSubmit: (text: string) => unknown;
}

/** The longest title or name that the kinds take, in Unicode characters. */
const MAX_LENGTH = 1000;

/** Asks for one line of text that is not blank. */
export function Prompt(props: PromptProps) {
  const { title, description, label, initial = '', action, onSubmit, children } = props;
  const [text, setText] = useState(initial);
  const value = text.trim();
  const over = Array.from(value).length - MAX_LENGTH;
  return (
    <Dialog title={title} description={description}>
      <DialogForm
        action={action}
        disabled={!value || over > 0}
        onSubmit={() => onSubmit(value)}
        filledIn={<Prompt {...props} initial={text} />}
      >
        <Field label={label} data-autofocus dir="auto" value={text} onText={setText} />
        {over > 0 && (
          <p role="alert" className="notice danger">
            The most is 1,000 characters; this has {over.toLocaleString('en')} more.
          </p>
        )}
      </DialogForm>
      {children}
    </Dialog>
  );
}
