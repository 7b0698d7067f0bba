/**
 * Tells a tool's own change to a file from whatever else changed that file meanwhile, by what the tool says that it
 * did. Agents describe text, without regard to line ends or a byte order mark, so those are taken from the file.
 */
import { hunksBetween, splitLines, textOf, type Hunk } from 'turnback/files/lines';

/** Replaces the one occurrence of `old`, or with `all` each one. */
export interface Replacement {
  old: string;
  new: string;
  all?: boolean;
}

/** What a tool did to one file: it wrote the whole of it, made replacements in order, or applied a patch. */
export type DescribedEdit = (
  { written: string } | { replacements: Replacement[] } | { apply(text: string): string | undefined }
) & {
  /** The text that the tool found, if it says. `null` is no file. */
  original?: string | null;
  /** It was described before the file was last seen, as in a permission request, so it may overwrite later changes. */
  stale?: boolean;
  /** The tool failed or was cut short, so it may have written all of this, the start of it, or nothing. */
  failed?: boolean;
};

/** A file's bytes, or `null` for no file. */
type Bytes = Buffer | null;

type Sides = [before: string, after: string];

const BOM = '\ufeff';
const plain = (text: string) => text.replace(/^\ufeff/, '').replaceAll('\r\n', '\n');
const plainly = (replacements: Replacement[]) =>
  replacements.map((each) => ({ ...each, old: plain(each.old), new: plain(each.new) }));
/** Tools match text whatever its spacing and its style of quotes. */
const squashed = (text: string) => text.replace(/[\s"'‘’“”]/g, '');

/**
 * The file just before and just after the tool wrote it, given how it was seen at some time `earlier` and `later`.
 * A side that is one of those is returned as the same buffer, so both are `later` if nothing can be shown to be the tool's.
 */
export function locateEdit(earlier: Bytes, later: Bytes, edit: DescribedEdit): [Bytes, Bytes] {
  const allIf = (isOwn: boolean | undefined): [Bytes, Bytes] => [isOwn ? earlier : later, later];
  const texts = [earlier, later].map((bytes) => (bytes ? textOf(bytes) : ''));
  if (texts.includes(undefined)) return allIf(!edit.failed);
  const [first, last] = (texts as string[]).map(plain) as [string, string];
  const found = edit.original === undefined ? first : plain(edit.original ?? '');
  const written = intended(found, edit);
  if (edit.failed) return allIf(later !== null && written?.startsWith(last));
  if (edit.stale && 'replacements' in edit && edit.replacements.some((each) => plain(each.new) === last))
    return [earlier, later];
  const sides =
    'replacements' in edit
      ? locateReplacements(found, last, plainly(edit.replacements), edit.original !== undefined)
      : written !== undefined && ([found, written] as Sides);
  // The description fits nothing. The tool did change something, so if only one place differs, that is its own.
  if (!sides) return allIf(hunksBetween(splitLines(first), splitLines(last)).length <= 1);
  const [before, after] = sides;
  return [
    edit.original === null ? null : before === first ? earlier : encodeLike(earlier ?? later, before),
    later && after === last ? later : encodeLike(later ?? earlier, after),
  ];
}

/** The text that an edit makes of another, or undefined if it has no exact place there. */
function intended(text: string, edit: DescribedEdit): string | undefined {
  if ('written' in edit) return plain(edit.written);
  return 'apply' in edit ? edit.apply(text) : replaced(text, plainly(edit.replacements));
}

function locateReplacements(
  found: string,
  last: string,
  replacements: Replacement[],
  confirmed: boolean,
): Sides | undefined {
  const forward = replaced(found, replacements);
  if (forward !== undefined && (confirmed || forward === last)) return [found, forward];
  // Where either order would do, the tool goes last: its undo then needs no merge.
  const isReversible = (each: Replacement) =>
    !each.all &&
    !found.includes(each.new) &&
    (found.includes(each.old) || !squashed(found).includes(squashed(each.old)));
  const inverse = replacements.map((each) => ({ old: each.new, new: each.old })).reverse();
  const backward = !confirmed && replacements.every(isReversible) ? replaced(last, inverse) : undefined;
  if (backward !== undefined) return [backward, last];
  if (forward !== undefined) return [found, forward];

  // The tool matched loosely. It gets the hunks that look like its own.
  const lines = splitLines(found);
  const own = hunksBetween(lines, splitLines(last)).filter(resembles(replacements, lines));
  return own.length ? [found, patched(lines, own)] : undefined;
}

/** The text after the replacements, or undefined if one has no single place in it. */
function replaced(start: string, replacements: Replacement[]): string | undefined {
  let text = start;
  for (const { old, new: replacement, all } of replacements) {
    const parts = old ? text.split(old) : ['', text];
    if (parts.length < 2 || (parts.length > 2 && !all) || (!old && text)) return undefined;
    text = parts.join(replacement);
  }
  return text;
}

/** Whether the replacements add every line that a hunk adds, or if it adds none, remove every line that it removes. */
function resembles(replacements: Replacement[], file: string[]): (hunk: Hunk) => boolean {
  const addedFrom = (from: 'old' | 'new', to: 'old' | 'new') => {
    const pieces = replacements.flatMap((each) => {
      const [a, b] = [each[from], each[to]].map((text) => splitLines(text).map(squashed));
      // A replacement may start and end within a line.
      const isPartial = (text: string) => text !== '' && (text === b![0] || text === b!.at(-1));
      return hunksBetween(a!, b!).flatMap(({ lines }) =>
        lines.map((text) => [text, isPartial(text)] as const),
      );
    });
    return (line: string) =>
      !line || pieces.some(([text, partial]) => (partial ? line.includes(text) : line === text));
  };
  const [isAdded, isRemoved] = [addedFrom('old', 'new'), addedFrom('new', 'old')];
  return ({ from, to, lines }) =>
    lines.some(squashed)
      ? lines.map(squashed).every(isAdded)
      : file.slice(from, to).map(squashed).every(isRemoved);
}

function patched(lines: string[], hunks: Hunk[]): string {
  const kept = (from = 0, to?: number) => lines.slice(from, to).join('');
  const pieces = hunks.map((hunk, at) => kept(hunks[at - 1]?.to, hunk.from) + hunk.lines.join(''));
  return pieces.join('') + kept(hunks.at(-1)?.to);
}

/** A text in the encoding and line ends of a file. The lines that they share keep their exact bytes. */
function encodeLike(file: Bytes, text: string): Buffer {
  if (!file) return Buffer.from(text);
  const wide = file[0] === 0xff && file[1] === 0xfe;
  // Latin-1 has a character for each byte.
  const encoding = wide ? 'utf16le' : 'latin1';
  const encode = (line: string) => (wide ? line : Buffer.from(line).toString(encoding));
  const decode = (line: string) => plain(wide ? line : Buffer.from(line, encoding).toString());
  const raw = file.toString(encoding);
  const bom = raw.startsWith(encode(BOM)) ? encode(BOM) : '';
  const lines = splitLines(raw.slice(bom.length));
  const end = lines[0]?.endsWith('\r\n') ? '\r\n' : '\n';
  const hunks = hunksBetween(lines.map(decode), splitLines(text)).map((hunk) => ({
    ...hunk,
    lines: hunk.lines.map((line) => encode(line).replace('\n', end)),
  }));
  return Buffer.from(bom + patched(lines, hunks), encoding);
}
