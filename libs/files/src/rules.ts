import { readFileSync, statSync, type PathLike } from 'node:fs';
import { createRequire } from 'node:module';
import type createIgnore from 'ignore';
import { isAbsence } from './disk.js';

/** The rules of one ignore file. */
interface Layer {
  matcher: createIgnore.Ignore;
  /** Matches every path that one of the rules could. Most paths fail it, and skip the rules altogether. */
  hint: RegExp;
  /** Turns a path from the root into one from the ignore file's folder. */
  localise: (path: string) => string;
}

// Loaded at the first ignore file, since most commands never meet one.
const newMatcher = (ignorecase: boolean) =>
  (createRequire(import.meta.url)('ignore') as typeof createIgnore)({
    ignorecase,
    allowRelativePaths: true,
  });

const escapeRegExp = (text: string) => text.replace(/[^\w]/g, '\\$&');

function longestLiteral(rule: string): string {
  const literals = rule.replace(/^!|\[.*\]|\\./g, '*').split(/[*?/\s[]/);
  return literals.reduce((longest, literal) => (literal.length > longest.length ? literal : longest));
}

/** The text of an ignore file, or '' if there is none. Throws if there is one that can't be read. */
export function readRules(path: PathLike): string {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return '';
    const bytes = readFileSync(path);
    return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8').decode(bytes);
  } catch (error) {
    if (isAbsence(error)) return '';
    throw error;
  }
}

/** The ignore rules in force in one folder. As in git, the innermost file with a matching rule decides. */
export class IgnoreRules {
  constructor(
    private readonly ignoreCase: boolean,
    private readonly layers: readonly Layer[] = [],
  ) {}

  /** These rules, and over them those of an ignore file in the folder at `path`. */
  with(text: string, path: string): IgnoreRules {
    return this.#add(text, path ? (inner) => inner.slice(path.length + 1) : (inner) => inner);
  }

  #add(text: string, localise: Layer['localise']): IgnoreRules {
    const rules = text.split(/[\r\n]+/).filter((rule) => rule.trim() && !rule.startsWith('#'));
    if (rules.length === 0) return this;
    const hint = new RegExp(
      rules.map((rule) => escapeRegExp(longestLiteral(rule))).join('|'),
      this.ignoreCase ? 'i' : '',
    );
    return new IgnoreRules(this.ignoreCase, [
      { matcher: newMatcher(this.ignoreCase).add(rules), hint, localise },
      ...this.layers,
    ]);
  }

  /** Whether a path is ignored. A folder's path ends in `/`. */
  ignores(path: string): boolean {
    for (const { matcher, hint, localise } of this.layers) {
      const local = localise(path);
      if (!hint.test(local)) continue;
      const { ignored, unignored } = matcher.test(local);
      if (ignored || unignored) return ignored;
    }
    return false;
  }

  /** The rules for a folder that isn't ignored. An outer file that was overruled must not hide its contents. */
  inside(path: string): IgnoreRules {
    if (this.layers.length < 2) return this;
    return new IgnoreRules(
      this.ignoreCase,
      this.layers.map((layer) => {
        const local = layer.localise(`${path}/`);
        if (!layer.hint.test(local) || !layer.matcher.ignores(local)) return layer;
        const exception = `!/${local.replace(/[\\*?[\]]/g, '\\$&')}`;
        return { ...layer, matcher: newMatcher(this.ignoreCase).add(layer.matcher).add([exception]) };
      }),
    );
  }

  /** The rules from outside the root. If they ignore the root itself, which the user chose, none apply. */
  static outer({ files, ignoreCase }: OuterRules): IgnoreRules {
    let rules = new IgnoreRules(ignoreCase);
    for (const { text, prefix } of files) {
      const hidesRoot = prefix !== '' && new IgnoreRules(ignoreCase).with(text, '').ignores(prefix);
      if (!hidesRoot) rules = rules.#add(text, (path) => prefix + path);
    }
    return rules;
  }
}

/** The ignore rules from outside a root: the user's, the repository's, and parent folders'. */
export interface OuterRules {
  /** Lowest precedence first. `prefix` is the way from a file's folder down to the root. */
  files: { text: string; prefix: string }[];
  ignoreCase: boolean;
}
