import { kindNameOf } from '#protocol';
import { me } from '../account/account.js';

/** An action's label as the screen words it. */
export const labelOf = (stream: string, label: string): string =>
  me().plugins.reduce((text, { labels }) => labels?.[kindNameOf(stream)]?.(text) ?? text, label);
