/** Cursor's calls of Claude Code's hooks. None is recorded, since its events and tools differ from Claude Code's. */
import type { Host } from './host.js';
import { liesIn, resolved } from './storage/config.js';

const UNSUPPORTED =
  'Turnback does not support Cursor. Its changes count as your own, so only a restore of a checkpoint takes them back.';

/** Adds a warning card to each workspace that Cursor has open, and gives what the hook should print. */
export function answerCursor(host: Host, roots: string[], event: string): string {
  const open = host.workspaces
    .map(({ folders }) => folders.main)
    .filter(({ folder }) => roots.some((root) => liesIn(resolved(root), folder.root)));
  for (const { storage } of open) storage.warn(UNSUPPORTED);
  // An answer to a tool's event would have to grant or deny a permission.
  if (!open.length || event !== 'beforeSubmitPrompt') return '';
  return `${JSON.stringify({ continue: true, user_message: UNSUPPORTED })}\n`;
}
