import { renameSync, rmSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import { diffTrees, isContent, walkTree } from 'turnback/files';
import { isSemver, SEMVER_RULE } from '../kind/semver.js';
import type { ReleaseNotes } from '../kind/versions.js';
import { errorText, Failure, usageFailure } from 'turnback/local/failure';
import { logOf } from './history.js';
import { withTree, type FolderContext, type WorkingTree } from './working-tree.js';

/** Refuses text that isn't a semantic version. A leading `v` is dropped. */
export function checkSemver(text: string): string {
  const semver = text.replace(/^v/, '');
  if (isSemver(semver)) return semver;
  throw usageFailure(`'${text}' is not a valid version number.`, `Give ${SEMVER_RULE}.`);
}

/** Gives the version in effect a release number, and with `out` writes its files there as a `.tar.gz`. */
export function releaseAgent(
  context: FolderContext,
  name: string,
  number: string,
  out?: string,
): Promise<ReleaseNotes> {
  const semver = checkSemver(number);
  return withTree(context, name, async (tree) => {
    const { head } = await tree.current();
    const command = {
      type: 'agent.release',
      args: { semver },
      expect: [{ path: '/head/current', value: head }],
    };
    await tree.agent.run({ ...command, dryRun: true });

    const { base, folder } = tree;
    if (base) await tree.fetch([base.tree]);
    if (base && diffTrees(folder.store, base.tree, (await folder.capture()).tree).length > 0) {
      context.notify(`The folder has unsaved edits, which are not part of v${head.version}.`);
    }

    // A release can't be undone, so whatever else can fail comes before it.
    const draft = out === undefined ? undefined : await draftArchive(tree, head.tree, resolve(out));
    try {
      await tree.agent.run(command);
      if (draft) renameSync(draft, resolve(out!));
    } finally {
      if (draft) rmSync(draft, { force: true });
    }
    return (await logOf(tree)).releases.find((release) => release.semver === semver)!;
  });
}

/** Writes a tree's archive beside `out`, and gives that file's name. */
async function draftArchive(tree: WorkingTree, hash: string, out: string): Promise<string> {
  const { store } = tree.folder;
  await tree.fetch([hash]);
  const entries = [...walkTree(store, hash)];
  await tree.fetch(
    [],
    entries.flatMap(([, entry]) => (isContent(entry) ? entry.hash : [])),
  );

  const draft = `${out}.${process.pid}.part`;
  const { writeArchive } = await import('./archive.js');
  try {
    const existing = statSync(out, { throwIfNoEntry: false });
    if (existing && !existing.isFile())
      throw new Error(`it is ${existing.isDirectory() ? 'a folder' : 'not a regular file'}`);
    await writeArchive(store, entries, draft);
    return draft;
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw new Failure(`Cannot write ${out}: ${errorText(error).replaceAll(draft, out)}.`, {
      hint: 'Nothing was released.',
    });
  }
}
