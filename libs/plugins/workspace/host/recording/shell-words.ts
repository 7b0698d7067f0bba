/** What the text of a shell command tells of the files that it changes. It knows only a few plain programs. */
import { resolve } from 'node:path';

const REMOVERS = new Set(['rm', 'rmdir', 'unlink', 'shred']);
const WRITERS = new Set([...REMOVERS, 'sed', 'mv', 'cp', 'ln', 'touch', 'mkdir', 'chmod', 'tee']);
const READS =
  /^\s*(cat|cd|diff|echo|grep|head|ls|nl|pwd|rg|sleep|stat|tail|wc|which|git (diff|log|show|status))(\s|$)/;
const DELETES = /^\s*(rm|rmdir|unlink|git clean)\s/;
const REPLACES = /^\s*(cp|mv|git (reset|restore|checkout( \S+)? (--|\.)))(\s|$)/;

/** Each simple command as its program and arguments, without quotes and options. */
function partsOf(command: string): string[][] {
  return command.split(/[;&|()\n]/).map((part) => {
    const words = (part.match(/(?:"[^"]*"|'[^']*'|\\.|\S)+/g) ?? []).map((word) =>
      word.replace(/\\(.)|["']/g, '$1'),
    );
    return words.slice(words[0] === 'sudo' ? 1 : 0).filter((word) => !word.startsWith('-'));
  });
}

/** The absolute paths that it removes. A pattern stands for its directory. */
export function removedBy(command: string, start: string): string[] {
  const found: string[] = [];
  let cwd = start;
  for (const [program = '', ...args] of partsOf(command)) {
    if (program === 'cd') cwd = resolve(cwd, args[0] ?? '');
    if (REMOVERS.has(program))
      found.push(...args.map((arg) => resolve(cwd, arg.replace(/[^/]*[*?[{].*/, ''))));
  }
  return found;
}

/** The paths, as typed, that it redirects to or gives to a program that writes them. */
export function writtenBy(command: string): string[] {
  const redirected = Array.from(command.matchAll(/>\s*["']?([^\s"';&|<>()]+)/g), ([, path]) => path!);
  return [
    ...redirected,
    ...partsOf(command).flatMap(([program = '', ...args]) => (WRITERS.has(program) ? args : [])),
  ];
}

/** Whether it is sure to change no file. */
export const onlyReads = (command: string): boolean => partsBeyond(command, [READS])?.length === 0;

/** Whether it is sure to write no file, though it may delete some. */
export const onlyDeletes = (command: string): boolean => partsBeyond(command, [READS, DELETES])?.length === 0;

/** Whether it writes each file at most once, and ends soon after. */
export function writesOnce(command: string): boolean {
  const parts = partsBeyond(command, [READS, DELETES]);
  return parts?.length === 1 && REPLACES.test(parts[0]!) && !/\bsleep\s/.test(command);
}

/** Its simple commands that are none of these. Undefined if it redirects, or its text doesn't show all that it runs. */
function partsBeyond(command: string, programs: RegExp[]): string[] | undefined {
  // An empty one is a command whose text wasn't reported.
  if (!command.trim() || /[$`]|--output|--pre/.test(command)) return undefined;
  const bare = command
    .replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"/gs, '_')
    .replace(/\d?>(&\d|\s*\/dev\/null)(?![^\s;&|])/g, '');
  if (/[<>(){}#'"]/.test(bare)) return undefined;
  return bare.split(/[;&|\n]+/).filter((part) => part.trim() && !programs.some((each) => each.test(part)));
}
