/** What a client needs in order to predict commands, besides `decide`. A kind carries it, as it does that. */
import type { Action, Caller, State, Write } from './action.js';
import type { Command } from './command.js';
import type { Fact } from './event.js';
import type { JsonObject } from './json.js';
import { scopeOf, type Kind, type Prediction } from './kind.js';
import { migratedCommand } from './migrations.js';
import { Model, type ClientModel } from './model.js';
import { queryFault } from './query-fault.js';
import { compareRows, rowOf } from './record-index.js';
import { rowsOf } from './rules.js';
import { scopeArgNames } from './scope-args.js';
import { viewThrough } from './seen.js';
import { narrowEdits } from './text/narrow.js';
import { UndoEdits } from './text/undo-edits.js';

function modelOf(saved: ClientModel): Model {
  const { unfolded, seq, state } = saved;
  if (!unfolded) return new Model(saved);
  const past = new Model(unfolded.from);
  for (const event of unfolded.events) past.apply(event);
  return new Model({ ...past.save(), declarations: saved.declarations, seq, state });
}

function asParsed(kind: Kind, command: Command): Command | undefined {
  try {
    command = migratedCommand(kind, command);
  } catch {
    return undefined;
  }
  const schema = kind.actions.get(command.type)?.args;
  if (!schema || !('~standard' in schema)) return command;
  const result = schema['~standard'].validate(command.args);
  if ('then' in result) return void result.catch(() => {});
  return result.issues ? undefined : { ...command, args: result.value };
}

function withAction(kind: Kind, type: string, run: Action['run']): Kind {
  return { ...kind, actions: new Map(kind.actions).set(type, { ...kind.actions.get(type), run }) };
}

const watching: Prediction['watching'] = (kind, type, model, note) => {
  const action = kind.actions.get(type);
  if (!action || type.startsWith('history.')) return kind;
  return withAction(kind, type, (state, args, context) => {
    const read: Model['get'] = (collection, id) => {
      note(collection, id, true);
      return state[collection]![id];
    };
    const peek: Model['get'] = (collection, id) => model.get(collection, id);
    const asked = action.run(viewThrough(state, read, peek) as State, args, context);
    for (const plan of [asked].flat() as Partial<Write>[]) {
      for (const change of plan.changes ?? [])
        note('put' in change ? change.put : 'update' in change ? change.update : change.remove, change.id);
    }
    return asked;
  });
};

function entryOnly(kind: Kind, type: string): Kind {
  return withAction(kind, type, () => ({ label: type, changes: [], always: true }));
}

function moveOnly(
  kind: Kind,
  model: Model,
  caller: Caller,
  { id, type, args }: Command,
  at: string,
): Fact[] | undefined {
  const direction = (['undo', 'redo'] as const).find((each) => type === `history.${each}`);
  if (!direction) return undefined;
  const { recent } = model.history(scopeOf(kind, caller, args as JsonObject))[direction];
  const target = recent.find(({ entry }) => entry === (args as JsonObject).entry);
  if (!target) return undefined;
  const move = { kind: direction, target: target.seq, madeAt: target.madeAt ?? target.at };
  const effect = { outcome: 'applied', skipped: [], writes: [], inverse: [], unloaded: true } as const;
  const notCopied = { joins: undefined, marks: undefined, declarations: undefined };
  return [{ ...target, ...notCopied, ...caller, seq: model.seq + 1, command: id, at, ...move, ...effect }];
}

export const prediction: Prediction = {
  modelOf,
  asParsed,
  watching,
  entryOnly,
  moveOnly,
  rowsOf,
  scopeArgNames,
  UndoEdits,
  narrowEdits,
  rowOf,
  compareRows,
  queryFault,
};
