import { homePath } from 'turnback/local/home';
import { liesIn, readConfigs, resolved } from '../host/storage/config.js';

/** Inside a workspace, points from a command such as `turnback undo` to the workspace's command of that name. */
export function suggest(name: string): string | undefined {
  if (!['undo', 'redo', 'log', 'diff', 'restore'].includes(name)) return undefined;
  const here = resolved(process.cwd());
  if (!readConfigs(homePath()).some(({ root }) => liesIn(here, root))) return undefined;
  return `This folder is a workspace. For its files, use \`turnback workspace ${name}\`.`;
}
