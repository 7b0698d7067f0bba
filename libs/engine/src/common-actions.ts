import type { Action, Move } from './action.js';
import type { Direction, Role } from './event.js';
import { hasTag } from './history.js';
import type { JsonObject } from './json.js';
import { refuse } from './refusal.js';
import type { TextEditArgs } from './text/edits.js';

type Common<A> = Action<{ members: { role: Role; groups?: readonly string[] } }, A>;

export interface MoveArgs {
  steps?: number;
  entry?: string;
}

const create: Common<Record<string, never>> = {
  undoable: false,
  run: (_state, _args, { actor, stream }) => ({
    label: `Created ${stream}`,
    changes: [{ put: 'members', id: actor, record: { role: 'owner' } }],
  }),
};

const setMember: Common<{ user: string; role: Role | null; groups?: readonly string[] }> = {
  undoable: false,
  by: 'owner',
  run({ members }, { user, role, groups = members[user]?.groups }) {
    const isOtherOwner = (name: string) => name !== user && members[name]!.role === 'owner';
    if (members[user]?.role === 'owner' && role !== 'owner' && !Object.keys(members).some(isOtherOwner)) {
      return refuse('conflict', `${user} is the last owner; make someone else an owner first`);
    }
    const record = role && { role, groups: groups?.length ? [...new Set(groups)] : undefined };
    return record
      ? { label: `Made ${user} ${role}`, changes: [{ put: 'members', id: user, record }] }
      : { label: `Removed ${user}`, changes: [{ remove: 'members', id: user }] };
  },
};

const move = (direction: Direction): Common<MoveArgs> => ({
  run: (_state, { steps, entry }) =>
    steps !== undefined && entry !== undefined
      ? refuse('invalid', 'Give steps or entry, not both')
      : ({ move: direction, steps, entry } satisfies Move),
});

const revert: Common<{ seq: number; force?: boolean }> = {
  run: (_state, { seq, force }) => ({ revert: seq, force }),
};

const clearTag: Common<{ tag: string }> = {
  undoable: false,
  run(_state, { tag }, { history }) {
    const always = hasTag(history.undo, tag) || hasTag(history.redo, tag);
    return { label: `Cleared “${tag}” from the history`, changes: [], tag, always };
  },
};

/** The commands of every kind. The annotations let a bundle that has no kind leave them out. */
export const commonActions = {
  'stream.create': create,
  'member.set': setMember,
  'history.undo': /* @__PURE__ */ move('undo'),
  'history.redo': /* @__PURE__ */ move('redo'),
  'history.revert': revert,
  'history.clearTag': clearTag,
};

/** The command `text.edit`, which every kind with a text field has. */
export const textEditAction: Common<TextEditArgs> = {
  run: (_state, text) => ({ label: text.label ?? 'Edited text', changes: [], text }),
};

type Scoped<A> = A extends Common<infer Args> ? Common<Args & JsonObject> : never;

/** Their types. Where `history.scope` is a function, the `history` commands also take the args that it reads. */
export type CommonActions<Scope> = {
  [T in keyof typeof commonActions]: [T, Scope] extends [`history.${string}`, string]
    ? (typeof commonActions)[T]
    : T extends `history.${string}`
      ? Scoped<(typeof commonActions)[T]>
      : (typeof commonActions)[T];
} & { 'text.edit': typeof textEditAction };
