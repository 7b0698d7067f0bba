/** The texts of a revert of several events, which takes each back on what the last one left. */
import type { Fact } from '../event.js';
import type { Journal } from '../journal.js';
import type { Model } from '../model.js';
import { isTextEdit, pointerOf, type Edit, type Op } from '../patch.js';
import { edited, type TextChange } from './edits.js';

export class BulkTexts {
  /** By path, the events that have been taken back in it. */
  private readonly takenBack = new Map<string, number[]>();
  /** The paths that the journal restores already. An entry for each edit would keep every version of a text. */
  private readonly journaled = new Set<string>();
  private seq: number;

  constructor(private readonly model: Model) {
    this.seq = model.seq;
  }

  /** Takes one target back in the model's texts, until the journal is rewound. */
  suppose(target: Fact, step: Pick<Fact, 'writes' | 'inverse' | 'textCauses'>, journal: Journal): void {
    const { model, journaled } = this;
    const seq = ++this.seq;
    const isRepeat = (op: Op) => isTextEdit(op) && journaled.has(op.path);
    model.texts!.apply({ ...step, seq, writes: step.writes.filter(isRepeat) });
    model.texts!.apply({ ...step, seq, writes: step.writes.filter((op) => !isRepeat(op)) }, journal);
    for (const { path } of step.writes.filter(isTextEdit)) journaled.add(path);
    for (const path in step.textCauses) {
      if (!this.takenBack.get(path)?.push(target.seq)) this.takenBack.set(path, [target.seq]);
    }
  }

  /** A record's net change, with that of its texts. Call it once the journal is rewound. */
  net({ collection, id, before, after }: Edit): Edit {
    let texts: Record<string, TextChange> | undefined;
    for (const field of (after && this.model.schema.texts.get(collection)) ?? []) {
      const path = pointerOf([collection, id, field]);
      const takesBack = this.takenBack.get(path);
      if (!takesBack) continue;
      const change = before && this.model.texts!.changeBy(path, { takesBack });
      const isSameText = change && edited(before[field], change.edits) === after![field];
      if (isSameText && !change.edits.length) continue;
      (texts ??= {})[field] = isSameText ? change : { edits: [], inverse: [], cause: { takesBack } };
    }
    return { collection, id, before, after, texts };
  }
}
