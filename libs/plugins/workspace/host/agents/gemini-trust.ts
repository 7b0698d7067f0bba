/**
 * Gemini CLI trusts folders by path, and a branch lies outside the workspace. So an agent on a branch gets a copy of
 * the user's rules, in which the branch has the same trust as the workspace. The user's own file is never changed.
 */
import { mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { parse, type ParseError } from 'jsonc-parser';
import { isObject } from 'turnback/engine';
import { readIfPresent } from 'turnback/files';
import { MAIN } from '../../kind/index.js';
import type { TrackedFolder } from '../folders/tracked-folder.js';
import { liesIn, resolved, type AgentSetup } from '../storage/config.js';

/** The variables that an agent needs in this folder. Other agents than Gemini CLI ignore them. */
export function geminiTrust(
  { id, folder, storage }: TrackedFolder,
  setup: AgentSetup,
): Record<string, string> {
  if (id === MAIN) return {};
  const env = { ...process.env, ...setup.env };
  const home = env.GEMINI_CLI_HOME ?? env.HOME ?? homedir();
  const text = readIfPresent(
    env.GEMINI_CLI_TRUSTED_FOLDERS_PATH ?? join(home, '.gemini/trustedFolders.json'),
  );
  const errors: ParseError[] = [];
  const rules: unknown = parse(text?.toString() ?? '', errors);
  // Gemini reports a damaged file itself.
  if (errors.length || !isObject(rules)) return {};

  const { root } = storage.config;
  const mirrored: Record<string, unknown> = {};
  // Of the rules that cover a folder, the one with the longest path decides.
  for (const [path, level] of Object.entries(rules).sort(([a], [b]) => a.length - b.length)) {
    const isParent = level === 'TRUST_PARENT';
    const covered = resolved(isParent ? dirname(path) : path);
    if (!liesIn(root, covered) && !liesIn(covered, root)) continue;
    const inside = liesIn(covered, root) ? relative(root, covered) : '';
    mirrored[join(folder.root, inside)] = isParent ? 'TRUST_FOLDER' : level;
  }
  const file = join(storage.dir, 'gemini-trust', `${id}.json`);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, JSON.stringify({ ...mirrored, ...rules }));
  return { GEMINI_CLI_TRUSTED_FOLDERS_PATH: file };
}
