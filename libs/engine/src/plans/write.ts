import { mayWrite } from '../access/permissions.js';
import type { Write } from '../action.js';
import { Drafts, derive } from '../changes.js';
import { isName } from '../check-kind.js';
import type { Decision, Stop } from '../decision.js';
import { actionsOf, type Fact } from '../event.js';
import { hasRoom } from '../group.js';
import { openEntry } from '../history.js';
import { misfitOf, stamped } from '../fields/schema.js';
import { finish } from '../large/steps.js';
import { pathOf, textCausesOf } from '../patch.js';
import { sharePolicies } from '../policy.js';
import { dangling, followRemovals } from '../references.js';
import { refuse } from '../refusal.js';
import { breaches } from '../rules.js';
import { editText } from './edit-text.js';

/** Changes records, with all that their fields' declarations call for, as one event. */
export function write(decision: Decision, plan: Write): Stop {
  const { kind, command, filter } = decision;
  const { label, changes, tag, type = command.type } = plan;
  if (typeof label !== 'string' || !Array.isArray(changes)) {
    throw new TypeError('it must return { label, changes } or a refusal');
  }
  if (tag !== undefined && typeof tag !== 'string') throw new TypeError('its tag must be text');
  if (!isName(type)) throw new TypeError('the type of its event must be a name');
  const model = decision.current();
  const ofMembers = command.type === 'stream.create' || command.type === 'member.set';
  const drafts = new Drafts(model);
  const refusal =
    drafts.add(
      changes,
      (name) => (name === 'members' ? ofMembers : kind.collections.includes(name)),
      filter?.hides,
    ) ??
    (plan.text && editText(model, drafts, plan.text, filter?.hides));
  if (refusal) return refusal;
  const asked = kind.writeRules && !decision.commandContext.privileged ? drafts.all() : undefined;
  if (model.schema.declarations) applyDeclarations(decision, drafts);
  const { edits, writes, inverse, exact } = derive(drafts.all());
  if (!writes.length && !plan.always) return;
  const denied = asked?.find((edit) => !mayWrite(decision, edit));
  if (denied) return refuse('forbidden', `You may not change ${pathOf(denied.collection, denied.id)} so`);
  const [loose] = dangling(model, edits, filter);
  if (loose) return refuse('conflict', loose.reason);
  const [breach] = finish(breaches(kind, model, edits, false));
  if (breach) {
    const isHidden = filter?.hides(breach.edit.collection, breach.edit.id);
    return refuse('conflict', isHidden ? 'A hidden record would break a rule' : breach.reason);
  }

  const undoable = plan.undoable ?? kind.actions.get(command.type)?.undoable ?? true;
  const cleared = type === 'history.clearTag';
  const scope = plan.scope ?? decision.scope;
  const group = undoable ? command.group : undefined;
  const open = group === undefined ? undefined : entryToJoin(decision, scope, { writes, inverse });
  decision.emit(
    {
      kind: 'do',
      type,
      // Cutting text can leave half of an emoji, which many JSON readers refuse.
      label: label.replace(/\p{Cs}/gu, '\ufffd'),
      writes,
      inverse,
      actions: undoable && type !== command.type ? [command.type] : undefined,
      entry: undoable ? decision.claimEntry(open?.entry) : undefined,
      group,
      joins: open && (open.joins ?? open.seq),
      scope: undoable || cleared ? scope : undefined,
      tag: undoable || cleared ? tag : undefined,
      redoable: undoable && plan.redoable === false ? false : undefined,
      textCauses: textCausesOf(edits),
      exact: exact ? undefined : false,
      collections: model.seq ? undefined : kind.collections,
      ...(command.type === 'stream.erase' ? { ...plan.erasure, baseline: plan.baseline } : undefined),
    },
    plan,
  );
}

function applyDeclarations({ model, author }: Decision, drafts: Drafts): void {
  followRemovals(model, drafts);
  for (const draft of drafts.all()) {
    const misfit = misfitOf(model.schema, draft);
    if (misfit) throw new TypeError(misfit);
    draft.after = stamped(model.schema, draft, author);
  }
  if (model.schema.texts.size) model.texts?.rewrite(drafts.all());
}

/** The entry of the command's group, unless the group has ended. */
function entryToJoin(
  { kind, model, command, author }: Decision,
  scope: string,
  change: Pick<Fact, 'writes' | 'inverse'>,
): Fact | undefined {
  const open = openEntry(model.history(scope));
  const continues =
    open?.actor === author.actor &&
    open.group === command.group &&
    open.kindVersion === kind.declarations?.version &&
    sharePolicies(kind, actionsOf(open)[0]!, command.type) &&
    hasRoom(open, change);
  return continues ? open : undefined;
}
