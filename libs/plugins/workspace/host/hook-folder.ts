/** Which tracked folder a hook's event belongs to. */
import { basename, dirname, join, relative, sep } from 'node:path';
import { realPath } from 'turnback/files';
import type { Host, Located } from './host.js';

/** The folder that a conversation works in. An agent's shell may leave it and still change it, so its last one counts. */
export async function folderOfAgent(
  host: Host,
  conversation: string,
  cwd: string,
): Promise<Located | undefined> {
  const last = ({ workspace, tracked }: Located) =>
    workspace.conversations.get(conversation)?.folder === tracked.id;
  return host.folderAt(cwd) ?? host.folders.find(last);
}

/** Where an edit of a file can land. A tool may write through a link (part 0), or put a file in its place (part 1). */
export function placesOf(host: Host, file: string): (Located & { path: string; part: number })[] {
  const ends = new Set([realPath(file), join(realPath(dirname(file)), basename(file))]);
  return [...ends].flatMap((end, part) => {
    const pathIn = ({ tracked }: Located) => relative(tracked.folder.root, end).replaceAll(sep, '/');
    const found = host.folders.find((each) => each.tracked.folder.allows(pathIn(each)));
    return found ? { ...found, path: pathIn(found), part } : [];
  });
}
