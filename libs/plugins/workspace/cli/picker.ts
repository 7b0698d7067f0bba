/** A full-screen list to choose from with the arrow keys, above the details of the row that is selected. */
import { on } from 'node:events';
import { emitKeypressEvents, type Key } from 'node:readline';
import { errorText } from 'turnback/local/failure';
import { applyStyles, safeLine, style } from 'turnback/cli-kit/text';

/** Use the alternate screen, hide the cursor and cut long lines; and the reverse. */
const OPEN = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const CLOSE = '\x1b[?7h\x1b[?25h\x1b[?1049l';
const KEYS = '↑↓ choose · PgUp PgDn scroll · Enter go on · Esc cancel';

/** Resolves to the index of the chosen row, or undefined. The last row is selected first. Needs a terminal. */
export async function pick(
  title: string,
  rows: readonly string[],
  detailsOf: (index: number) => Promise<string[]>,
): Promise<number | undefined> {
  const { stdin, stderr: screen } = process;
  const details = new Map<number, string[]>();
  let [selected, scrolled, isLoading, isOpen] = [rows.length - 1, 0, false, true];
  const listHeight = () => Math.min(rows.length, Math.max(1, Math.floor(screen.rows / 3)));
  const detailsHeight = () => Math.max(1, screen.rows - listHeight() - 3);

  function draw(): void {
    if (!isOpen) return;
    const first = Math.max(0, Math.min(selected - (listHeight() >> 1), rows.length - listHeight()));
    const list = rows
      .slice(first, first + listHeight())
      .map((row, at) => (first + at === selected ? style.cyan(`❯ ${row}`) : `  ${row}`));
    const all = details.get(selected) ?? [style.dim('Loading…')];
    scrolled = Math.max(0, Math.min(scrolled, all.length - detailsHeight()));
    const shown = all.slice(scrolled, scrolled + detailsHeight());
    const place =
      shown.length < all.length ? ` lines ${scrolled + 1}–${scrolled + shown.length} of ${all.length} ` : '';
    const rule = style.dim(`──${place}`.padEnd(screen.columns, '─'));
    const lines = [style.bold(title), style.dim(KEYS), ...list, rule, ...shown].slice(0, screen.rows);
    const text = lines.map((line) => `\x1b[2K${safeLine(line.replaceAll('\t', '    '))}`).join('\r\n');
    screen.write(applyStyles(`\x1b[H${text}`, screen) + (lines.length < screen.rows ? '\r\n\x1b[J' : ''));
    if (!details.has(selected) && !isLoading) void load(selected);
  }

  /** One at a time, so that holding a key down skips the rows in between. */
  async function load(index: number): Promise<void> {
    isLoading = true;
    details.set(index, await detailsOf(index).catch((error: unknown) => [errorText(error)]));
    isLoading = false;
    draw();
  }

  emitKeypressEvents(stdin);
  stdin.setRawMode(true).resume();
  screen.on('resize', draw).write(OPEN);
  try {
    draw();
    for await (const [, key] of on(stdin, 'keypress', { close: ['end'] }) as AsyncIterable<[string, Key]>) {
      const { name = '', ctrl } = key;
      if (name === 'return' || name === 'enter') return selected;
      if (name === 'escape' || name === 'q' || (ctrl && (name === 'c' || name === 'd'))) break;
      const move = { up: -1, k: -1, down: 1, j: 1, home: -rows.length, end: rows.length }[name];
      if (move) [selected, scrolled] = [Math.max(0, Math.min(rows.length - 1, selected + move)), 0];
      scrolled += ({ pageup: -1, pagedown: 1, space: 1 }[name] ?? 0) * detailsHeight();
      draw();
    }
    return undefined;
  } finally {
    isOpen = false;
    screen.off('resize', draw).write(CLOSE);
    stdin.setRawMode(false).pause();
  }
}
