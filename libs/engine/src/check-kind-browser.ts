/** Takes the place of `check-kind.ts` in a page's production bundle, by the `imports` of package.json. */
import type * as checks from './check-kind.js';

/** The server checks the same definition as it starts. */
export const faultsOf: typeof checks.faultsOf = function* () {};

/** The server refuses the command. */
export const reservedFieldOf: typeof checks.reservedFieldOf = () => undefined;
