import { useEffect, useState } from 'react';
import type { Pending } from '#client';
import { account } from '../account/account.js';
import { messageOf } from './message.js';
import { toastError } from './toast.js';

/** By a command's id: shows its refusal in the form that waits for it, so that it needs no toast. */
export const awaitedByForms = new Map<string, (problem: string) => void>();

/** By a command's id: opens its form again as it was filled in, if that closed before the server answered. */
export const closedForms = new Map<string, () => void>();

/** Keeps `reopen` until the command, if `result` is one, has been answered and any refusal reported. */
function keepUntilAnswered(result: unknown, reopen: () => void): void {
  const { id } = Object(result) as Partial<Pending<unknown>>;
  if (!id || !(result instanceof Promise)) return;
  closedForms.set(id, reopen);
  const drop = () => setTimeout(() => closedForms.delete(id));
  result.then(drop, drop);
}

/** What a form must wait for. It doesn't wait for a command that already shows, or that is queued offline. */
function toAwait(result: unknown): Promise<unknown> | undefined {
  if (!(result instanceof Promise)) return undefined;
  const { predicted } = result as Partial<Pending<unknown>>;
  if (predicted?.length) return undefined;
  const isQueued = predicted && account.value?.client?.status.connection !== 'online';
  // Offline, a refusal comes at once.
  return isQueued ? Promise.race([result, new Promise((resolve) => setTimeout(resolve))]) : result;
}

/**
 * Runs a form's action, one at a time. If that returns a promise or a command, `onDone` waits for it, and a
 * failure becomes the form's `problem`, so that what was typed can be corrected. If the form is gone by then,
 * the refusal's toast offers to `reopen` it.
 */
export function useSubmit(action: () => unknown, onDone?: () => void, reopen?: () => void) {
  const [{ busy = false, problem }, setState] = useState<{ busy?: boolean; problem?: string }>({});
  const [form] = useState<{ isGone?: boolean; command?: string }>({});
  useEffect(() => {
    form.isGone = false;
    return () => {
      form.isGone = true;
      awaitedByForms.delete(form.command!);
    };
  }, [form]);

  async function submit() {
    if (busy) return;
    awaitedByForms.delete(form.command!);
    setState({});
    try {
      const result = action();
      if (reopen) keepUntilAnswered(result, reopen);
      const answer = toAwait(result);
      if (answer) {
        form.command = (result as Partial<Pending<unknown>>).id;
        if (form.command) awaitedByForms.set(form.command, (text) => setState({ problem: text }));
        setState({ busy: true });
        await answer;
      }
      setState({});
      onDone?.();
    } catch (error) {
      // A plug-in may already have put it in its own words.
      if (!form.isGone) setState((now) => ({ problem: now.problem ?? messageOf(error) }));
      else if (!form.command) toastError('That didn’t work')(error);
    }
  }
  return { submit: () => void submit(), busy, problem };
}
