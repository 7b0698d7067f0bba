/** Reads the patches of Codex's `apply_patch` tool. */

/** The files that a patch adds, updates, deletes or moves. */
export function pathsOfPatch(patch: string): string[] {
  const headers = patch.matchAll(/^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm);
  return [...new Set(Array.from(headers, ([, path]) => path!.trim()))];
}
