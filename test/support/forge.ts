/** Writes exports without a server: quickly, for benchmarks, or dishonestly, for tests of the verifier. */
import { generateKeyPairSync } from 'node:crypto';
import { closeSync, openSync, writeSync } from 'node:fs';
import { publicText } from '#audit/keys';
import { signManifest } from '#audit/manifest';
import { Model, decide, noneFetched, recordsOf, recallEntries, toRecall } from '#engine';
import { modelWithTexts } from '#engine/text/model';
import { hashFields, seal } from '#log/chain';
import { GENESIS } from '#protocol';
import { formatLine } from './export-lines.js';

export const { privateKey: FORGE_KEY } = generateKeyPairSync('ed25519');
export const FORGE_PUBLIC_KEY = publicText(FORGE_KEY);

const pack = (lines) => Buffer.from(lines.map((line) => `${line}\n`).join(''));

/** One stream's log, chained as the server would chain it. */
export class Forge {
  model = modelWithTexts();
  hash = GENESIS;
  lines = [];
  names = {};
  #packed = [];
  #ids = new Map();
  #past = noneFetched();

  /** With `remember: false` it keeps no old events, so it can't revert. */
  constructor(kind, stream = `${kind.name}:forged`, { remember = true } = {}) {
    Object.assign(this, { kind, stream, remember });
    this.run('stream.create');
  }

  /** Appends a command's events, each as `lie` changes it. Returns them, or the refusal. */
  run(
    type,
    args = {},
    { actor = 'alice', lie = (fact) => fact, sent = args, privileged = true, group } = {},
  ) {
    const { kind, model, stream } = this;
    const now = new Date(Date.UTC(2030, 0, 1) + model.seq * 1000).toISOString();
    const command = { id: `command-${model.seq + 1}`, type, args, group };
    const commandContext = { stream, actor, device: 'laptop', now, privileged, fetched: this.#past };
    const facts = decide(kind, model, command, commandContext);
    if (facts.missing) {
      const { recall, steps, entry, records, at } = facts.missing;
      const older = recall ? toRecall(recall, steps) : [];
      if (records) this.#past.records.set(at, recordsOf(this.#modelAt(at), records));
      recallEntries(model, new Map(older.map((seq) => [seq, this.#past.events.get(seq)])));
      if (entry && !this.#past.entries.has(entry)) this.#past.entries.set(entry, null);
      return this.run(type, args, { actor, lie, sent, privileged, group });
    }
    if (facts.refused) return facts;
    return this.#append(facts, { type, args: sent }, lie);
  }

  /** Goes on under a later version of the kind. */
  migrate(kind, lie = (fact) => fact) {
    const { model, stream } = Object.assign(this, { kind });
    const [from, context] = [model.seq, { stream, now: this.events.at(-1).at }];
    for (const facts of kind.migrate(kind, model, `command-${from + 1}`, context))
      this.#append(facts, { type: 'stream.migrate', args: {} }, lie, model.seq - from);
  }

  #modelAt(seq) {
    const model = new Model();
    for (const event of this.events.slice(0, seq)) model.apply(event);
    return model;
  }

  #append(facts, sent, lie, part = 0) {
    const { model } = this;
    return facts.map((fact) => {
      const request = part ? null : JSON.stringify(sent);
      const { row, event } = seal(
        lie(fact),
        this.hash,
        { part: part++, request, credential: 'token' },
        this.#idOf,
      );
      this.lines.push(formatLine(row, (id) => this.names[id]));
      // A million strings would keep the collector busy.
      if (!this.remember && this.lines.length >= 100) this.#packed.push(pack(this.lines.splice(0)));
      this.hash = row.hash;
      model.apply(event);
      if (this.remember) this.#past.events.set(event.seq, event);
      if (this.remember && event.entry) this.#past.entries.set(event.entry, event);
      return event;
    });
  }

  get events() {
    return [...this.#past.events.values()];
  }

  get heads() {
    return { [this.stream]: [this.model.seq, this.hash] };
  }

  /** Saves a signed export, and returns its path. */
  save(path) {
    const { heads, names, lines } = this;
    const manifest = signManifest({ at: new Date().toISOString(), whole: true, heads, names }, FORGE_KEY);
    const fd = openSync(path, 'w');
    writeSync(fd, `${JSON.stringify(manifest)}\n`);
    for (const chunk of [...this.#packed, pack(lines)]) writeSync(fd, chunk);
    closeSync(fd);
    return path;
  }

  #idOf = (name) => {
    if (!this.#ids.has(name)) {
      this.#ids.set(name, hashFields([name]).slice(0, 20));
      this.names[this.#ids.get(name)] = name;
    }
    return this.#ids.get(name);
  };
}
