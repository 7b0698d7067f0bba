/** A text with one identity for each character, and a copy of it after every event. It shares no code with the engine. */
export class NaiveText {
  /** Every character there has been, in order. An emoji is one. */
  all = [];
  shown = new Set();
  /** By `seq`: the characters that were shown after it. */
  versions = new Map();
  stacks = new Map();

  constructor(value, seq) {
    this.all = [...value].map((char) => ({ char }));
    this.shown = new Set(this.all);
    this.keep(seq);
  }

  get value() {
    return this.all.flatMap((each) => (this.shown.has(each) ? each.char : [])).join('');
  }

  keep(seq) {
    this.versions.set(
      seq,
      this.all.filter((each) => this.shown.has(each)),
    );
  }

  stacksOf(user) {
    if (!this.stacks.has(user)) this.stacks.set(user, { undo: [], redo: [] });
    return this.stacks.get(user);
  }

  /** Edits that count whole characters, in the UTF-16 units of the text after `base`. */
  inUnits(base, edits) {
    const units = (count) =>
      this.versions
        .get(base)
        .slice(0, count)
        .reduce((sum, { char }) => sum + char.length, 0);
    return edits.map(([at, remove, insert]) => [units(at), units(at + remove) - units(at), insert]);
  }

  /** Makes edits that count whole characters. Returns whether they changed anything. */
  edit(user, base, edits, group) {
    const old = this.versions.get(base);
    const change = new Map();
    for (const [at, remove, insert] of edits) {
      const added = [...insert].map((char) => ({ char }));
      this.all.splice(at < old.length ? this.all.indexOf(old[at]) : this.all.length, 0, ...added);
      for (const each of added) change.set(each, { before: false, after: true });
      for (const each of old.slice(at, at + remove))
        if (this.shown.has(each)) change.set(each, { before: true, after: false });
    }
    if (!change.size) return false;
    this.show(change);

    const stacks = this.stacksOf(user);
    const top = stacks.undo.at(-1);
    stacks.redo = [];
    if (group === undefined || top?.group !== group) {
      if (top) top.group = undefined;
      stacks.undo.push({ group, change });
    } else {
      for (const [each, { before, after }] of change)
        top.change.set(each, { before: top.change.get(each)?.before ?? before, after });
    }
    return true;
  }

  /** Returns whether there was an entry to move. */
  move(user, direction) {
    const stacks = this.stacksOf(user);
    const entry = stacks[direction].pop();
    if (!entry) return false;
    const change = new Map();
    for (const [each, { before, after }] of entry.change)
      if (before !== after && this.shown.has(each) === after)
        change.set(each, { before: after, after: before });
    this.show(change);
    stacks[direction === 'undo' ? 'redo' : 'undo'].push({ change });
    for (const each of stacks.undo) each.group = undefined;
    return true;
  }

  show(change) {
    for (const [each, { after }] of change) {
      if (after) this.shown.add(each);
      else this.shown.delete(each);
    }
  }
}
