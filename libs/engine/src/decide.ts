import { whoOf } from './access/rules.js';
import type { Action, Context, Plan, State } from './action.js';
import type { Command, CommandContext, MissingEvents } from './command.js';
import { Decision } from './decision.js';
import type { Fact, RawState } from './event.js';
import { deepFreeze, equal, type JsonObject } from './json.js';
import { scopeOf, type Kind } from './kind.js';
import { finish, type Steps } from './large/steps.js';
import { tooOld } from './migrations.js';
import type { Model } from './model.js';
import { refuseOverwrites } from './overwrites.js';
import { valueAt } from './patch.js';
import { move } from './plans/move.js';
import { revert } from './plans/start-revert.js';
import { write } from './plans/write.js';
import { allows } from './policy.js';
import { stateViewOf } from './read-only.js';
import { isRefusal, noSuchStream, refuse, type Refusal } from './refusal.js';
import { indexesOf } from './rules.js';

type Decided = Fact[] | Refusal | MissingEvents;

/**
 * Decides a command: its events (none if it would change nothing), a refusal, or the old events
 * that it must see first. The model is left as it was; `model.apply` each event to move it on.
 */
export function decide(...args: Parameters<typeof decideInSteps>): Decided {
  return finish(decideInSteps(...args));
}

/** `decide`, in steps. A command on few records takes only one. Nothing else may use the model until they end. */
export function decideInSteps(
  kind: Kind,
  model: Model,
  command: Command,
  commandContext: CommandContext,
): Steps<Decided> {
  const { seen } = command;
  const { filter, ownWrites } = commandContext;
  const check: Check | undefined =
    seen &&
    ((decided, plans, run) =>
      // Edits are merged, so they overwrite nothing.
      Array.isArray(decided) && !plans.some((plan) => 'text' in plan)
        ? refuseOverwrites(filter ?? model, seen, decided, run, ownWrites)
        : undefined);
  return runAction(kind, model, command, commandContext, check);
}

/** `decide` for a client. It takes no `seen`, so that a client's bundle leaves that check out. */
export const predict: Kind['predict'] = (...args) => finish(runAction(...args));

/** A last test of what a command comes to. `run` runs its action on another state. */
type Check = (
  decided: Decided,
  plans: readonly Plan[],
  run: (state: RawState) => ReturnType<Action['run']>,
) => Refusal | undefined;

function* runAction(
  kind: Kind,
  model: Model,
  command: Command,
  commandContext: CommandContext,
  check?: Check,
): Steps<Decided> {
  const action = kind.actions.get(command.type);
  if (!action) return unknownType(kind, command.type);
  const { filter } = commandContext;
  const refusal =
    admit(model, command, action, commandContext) ??
    otherVersion(kind, model) ??
    unexpected(filter?.view ?? model.state, command);
  if (refusal) return refusal;

  try {
    const { stream, actor, device, now } = commandContext;
    const scope = scopeOf(kind, commandContext, command.args as JsonObject);
    const context: Context = {
      stream,
      actor,
      device,
      who: whoOf(model, actor),
      now,
      commandId: command.id,
      credential: commandContext.credential,
      seq: model.seq + 1,
      history: filter?.history(model.history(scope)) ?? model.history(scope),
      index: filter?.index ?? indexesOf(kind, model),
    };
    const run = (state: RawState) => action.run(state as State, deepFreeze(command.args), context);
    const asked = run(stateViewOf(filter ?? model));
    if (isRefusal(asked)) return asked;
    if (asked instanceof Promise) {
      asked.catch(() => {});
      throw new TypeError('it must not be async; fetch what it needs first, and pass that in its args');
    }
    const plans = (Array.isArray(asked) ? asked : [asked ?? {}]) as Plan[];
    const decided = yield* carryOut(plans, () => new Decision(kind, model, command, commandContext, scope));
    return check?.(decided, plans, run) ?? decided;
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    return refuse('internal', `The action ${command.type} of the kind ${kind.name} failed: ${cause}`);
  }
}

/** The events that an action's plans come to. */
function* carryOut(plans: readonly Plan[], begin: () => Decision): Steps<Decided> {
  const decision = begin();
  try {
    const refusal = decision.upgrade();
    if (refusal) return refusal;
    const upgrades = decision.events.length;
    for (const plan of plans) {
      const stop =
        'move' in plan
          ? yield* move(decision, plan)
          : 'revert' in plan
            ? yield* revert(decision, plan)
            : write(decision, plan);
      if (!stop) continue;
      const isAbsent = 'move' in plan && isRefusal(stop) && stop.code === `nothing_to_${plan.move}`;
      if (!isAbsent || !plan.otherwise) return stop;
      decision.close();
      return yield* carryOut(plan.otherwise, begin);
    }
    return decision.events.length > upgrades ? decision.events : [];
  } finally {
    decision.close();
  }
}

/** The refusal for a command type that the kind doesn't have. */
export function unknownType(kind: Kind, type: string): Refusal {
  return refuse('invalid', `The kind ${kind.name} has no command of the type “${type}”`);
}

function admit(
  model: Model,
  { type, args }: Command,
  { by }: Action,
  commandContext: CommandContext,
): Refusal | undefined {
  const { stream, actor, privileged } = commandContext;
  if (type === 'stream.create') {
    if (by === 'system' && !privileged)
      return refuse('forbidden', `Only the server itself can create ${stream}`);
    return model.seq ? refuse('conflict', `The name ${stream} is taken`) : undefined;
  }
  if (privileged && model.seq) return undefined;
  const role = model.role(actor);
  if (!role) return noSuchStream(stream);
  if (type === 'member.set' && isLeaving(args as JsonObject, actor)) return undefined;
  if (role === 'viewer') return refuse('forbidden', `You can view ${stream}, but not change it`);
  if (allows(role, by)) return undefined;
  return by === 'owner'
    ? refuse('forbidden', `Only an owner of ${stream} may run ${type}`)
    : refuse('forbidden', `Only the server itself runs ${type}`);
}

/** Any member may remove themselves. */
const isLeaving = ({ user, role }: JsonObject, actor: string) => user === actor && role === null;

/** An action only ever sees records in its own kind's shape. */
function otherVersion(kind: Kind, { seq, schema: { version } }: Model): Refusal | MissingEvents | undefined {
  if (version > kind.version) return tooOld(kind, version);
  return seq && version < kind.version ? { missing: { migration: kind.version } } : undefined;
}

function unexpected(state: RawState, { expect }: Command): Refusal | undefined {
  const broken = expect?.find(({ path, value }) => !equal(valueAt(state, path), value));
  return broken && refuse('conflict', `${broken.path} no longer holds the expected value`);
}
