import type { Logger } from 'pino';
import { asStored, defineKind, type JsonObject, type Kind, type State } from '#engine';
import { IndexNotReady } from '#engine/large/index';
import { logFault } from '../scheduler.js';

/** Whether a value came from `defineKind`, of this copy of the package or another. */
export function isKind(value: unknown): value is Kind {
  const { name, actions } = Object(value) as Partial<Kind>;
  return typeof name === 'string' && typeof actions?.get === 'function';
}

/** A kind, or a bare definition of one, as a kind. Throws with the cause if it is neither. */
export function asKind(value: unknown): Kind {
  return isKind(value) ? value : defineKind(value as Parameters<typeof defineKind>[0]);
}

/**
 * Prepares a user-defined kind. Its summary and its timer run after a command has been decided, on behalf of
 * a whole commit, so a fault in either is logged and stops nothing.
 */
export function admitKind(given: unknown, logger: Logger): Kind {
  const kind = asKind(given);
  const { name, summary, timer } = kind;
  const guarded =
    <I, O>(what: string, work: (input: I) => O, otherwise: O) =>
    (input: I) => {
      try {
        return work(input);
      } catch (error) {
        if (error instanceof IndexNotReady) throw error;
        logFault(logger, `The ${what} of the kind ${name} failed`, error);
        return otherwise;
      }
    };
  return {
    ...kind,
    summary: summary && guarded('summary', (state: State) => asStored(summary(state)) as JsonObject, {}),
    timer: timer && { ...timer, next: guarded('timer', timer.next, undefined) },
  };
}
