/** Edits the `hooks` of an agent's settings file. All else in the file stays as it is. */
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import {
  applyEdits,
  modify,
  parse,
  parseTree,
  printParseErrorCode,
  type JSONPath,
  type Node,
  type ParseError,
} from 'jsonc-parser';
import { isObject } from 'turnback/engine';
import { Failure } from 'turnback/local/failure';
import { realPath } from 'turnback/files';
import type { HookProtocol } from './protocols.js';

export type Hooks = Record<string, { matcher?: unknown; hooks?: { command?: unknown }[] }[]>;

/** A settings file being edited. */
export class Settings {
  readonly #original: string;
  readonly #bom: string;
  #text: string;

  constructor(
    readonly file: string,
    private readonly format: HookProtocol['settings'],
  ) {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (stats && !stats.isFile()) this.#refuse('it is not a regular file');
    const bytes = stats ? readFileSync(file) : Buffer.of();
    const text = bytes.toString();
    if (!Buffer.from(text).equals(bytes)) this.#refuse('it is not UTF-8');
    this.#bom = text.startsWith('\ufeff') ? '\ufeff' : '';
    this.#text = this.#original = text.trim() ? text.slice(this.#bom.length) : '{}\n';
  }

  get hooks(): Hooks {
    const errors: ParseError[] = [];
    const settings: unknown = parse(this.#text, errors, { disallowComments: !this.format.comments });
    if (errors[0]) {
      const line = this.#text.slice(0, errors[0].offset).split('\n').length;
      this.#refuse(`it is not valid JSON (${printParseErrorCode(errors[0].error)} on line ${line})`);
    }
    if (!isObject(settings)) this.#refuse('it is not a JSON object');
    const twice = repeatedKey(parseTree(this.#text)!);
    if (twice) this.#refuse(`it has “${twice}” twice`);
    const { hooks = {} } = settings;
    if (!isObject(hooks)) this.#refuse('its “hooks” is not an object');
    return hooks as Hooks;
  }

  groupsOf(event: string): Hooks[string] {
    const groups = this.hooks[event] ?? [];
    return Array.isArray(groups) ? groups : this.#refuse(`its “hooks.${event}” is not a list`);
  }

  /** `undefined` removes what is at the path. */
  set(path: JSONPath, value: unknown): void {
    const indent = /^[ \t]+(?=")/m.exec(this.#original)?.[0] ?? '  ';
    const formattingOptions = {
      insertSpaces: indent[0] === ' ',
      tabSize: indent[0] === ' ' ? indent.length : 4,
    };
    this.#text = applyEdits(this.#text, modify(this.#text, ['hooks', ...path], value, { formattingOptions }));
  }

  /** Writes the file if it has changed, and says whether it has. */
  save(): boolean {
    const dropsBom = this.#bom && this.format.dropBom;
    if (this.#text === this.#original && !dropsBom) return false;
    const file = realPath(this.file);
    const draft = `${file}.${process.pid}.tmp`;
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(draft, (dropsBom ? '' : this.#bom) + this.#text, {
      flush: true,
      mode: statSync(file, { throwIfNoEntry: false })?.mode,
    });
    renameSync(draft, file);
    return true;
  }

  #refuse(why: string): never {
    throw new Failure(`${this.file} was left as it is, because ${why}.`, {
      code: 'invalid',
      hint: 'Fix it and try again.',
    });
  }
}

/** A key on the way to a hook that an object has twice. An edit would go to the first, and agents read the last. */
function repeatedKey({ type, children = [] }: Node, inHooks = false): string | undefined {
  if (type === 'array') return children.map((item) => repeatedKey(item, true)).find(Boolean);
  const keyOf = (property: Node) => property.children![0]!.value as string;
  const ours = children.filter((property) => inHooks || keyOf(property) === 'hooks');
  const twice = ours.map(keyOf).find((key, at, keys) => keys.indexOf(key) < at);
  return twice ?? ours.map((property) => repeatedKey(property.children![1]!, true)).find(Boolean);
}
