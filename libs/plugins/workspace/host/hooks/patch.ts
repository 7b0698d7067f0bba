/** Reads the patches of Codex's `apply_patch` tool. They have no line numbers: each hunk is found by its text. */

interface Hunk {
  /** A line to find first, from the hunk's `@@` header. */
  anchor?: string;
  /** Each starts with `+`, `-` or a space. */
  lines: string[];
  atEnd?: boolean;
}

/** One file of a patch. Unless it is deleted, `apply` gives its new text, or undefined if a hunk has no place. */
export interface PatchedFile {
  path: string;
  apply?: (text: string) => string | undefined;
}

const joined = (lines: string[]) => lines.map((line) => `${line}\n`).join('');

/** The files that a patch adds, updates or deletes. A move is two files. */
export function filesOfPatch(patch: string): PatchedFile[] {
  const text = patch.replaceAll('\r\n', '\n').replace(/\n *\*\*\* End Patch\s*(EOF\s*)?$/, '');
  const sections = text.split(/(?:Begin Patch\s+|\n)\*\*\* (?=(?:Add|Update|Delete) File: )/).slice(1);
  const files = new Map<string, PatchedFile>();
  const add = (header: string, apply?: PatchedFile['apply']) => {
    const path = header.slice(header.indexOf(':') + 1).trim();
    files.set(path, { path, apply: files.has(path) ? undefined : apply });
  };
  for (const [header = '', ...lines] of sections.map((section) => section.split('\n'))) {
    if (header.startsWith('Add')) add(header, () => joined(lines.map((line) => line.slice(1))));
    else if (header.startsWith('Delete')) add(header);
    else if (lines[0]?.startsWith('*** Move to: ')) {
      // The old file comes first, and its text gives the new one's.
      let moved: string | undefined;
      add(header, (before) => {
        moved = patched(before, hunksOf(lines.slice(1)));
        return undefined;
      });
      add(lines[0], () => moved);
    } else add(header, (before) => patched(before, hunksOf(lines)));
  }
  return [...files.values()];
}

function hunksOf(lines: string[]): Hunk[] {
  const hunks: Hunk[] = [{ lines: [] }];
  for (const line of lines) {
    if (line.startsWith('@@')) hunks.push({ anchor: line.slice(3), lines: [] });
    else if (line.startsWith('*** End of File')) hunks.at(-1)!.atEnd = true;
    else hunks.at(-1)!.lines.push(line || ' ');
  }
  return hunks;
}

/** The forms in which Codex compares lines, strictest first. The last ignores the style of quotes, dashes and spaces. */
const FORMS: ((line: string) => string)[] = [
  (line) => line,
  (line) => line.trimEnd(),
  (line) => line.trim(),
  (line) => line.replace(/[\s\p{Quotation_Mark}\p{Dash}]/gu, ''),
];

/** Where `wanted` first is in `lines`, or -1. */
function find(lines: string[], wanted: string[], from: number): number {
  for (const form of FORMS) {
    for (let at = Math.max(0, from); at + wanted.length <= lines.length; at++)
      if (wanted.every((line, n) => form(line) === form(lines[at + n]!))) return at;
  }
  return -1;
}

function patched(text: string, hunks: Hunk[]): string | undefined {
  const file = text ? text.replace(/\n$/, '').split('\n') : [];
  let [result, appended, copied, next] = ['', '', 0, 0];
  for (const { anchor, lines, atEnd } of hunks) {
    if (anchor && !(next = find(file, [anchor], next) + 1)) return undefined;
    const old = lines.filter((line) => line[0] !== '+').map((line) => line.slice(1));
    if (!old.length) {
      appended += joined(lines.map((line) => line.slice(1)));
      continue;
    }
    const place = () => find(file, old, atEnd ? file.length - old.length : next);
    let at = place();
    // A blank last line may only separate this hunk from the next.
    const isPadded = at < 0 && lines.at(-1) === ' ';
    if (isPadded) {
      old.pop();
      at = place();
    }
    if (at < 0) return undefined;
    result += joined(file.slice(copied, at));
    for (const line of isPadded ? lines.slice(0, -1) : lines) {
      if (line[0] !== '-') result += `${line[0] === '+' ? line.slice(1) : file[at]}\n`;
      if (line[0] !== '+') at++;
    }
    copied = next = at;
  }
  return result + joined(file.slice(copied)) + appended;
}
