import { reservedFieldOf } from '#engine/check-kind';
import type { CallerView } from './access/caller-view.js';
import { forbiddenEdits } from './access/permissions.js';
import { whoOf, type Who } from './access/rules.js';
import type { Plan } from './action.js';
import type { Command, CommandContext, MissingEvents } from './command.js';
import type { EveryField, Fact, Patches, Skip } from './event.js';
import type { Declarations } from './fields/field.js';
import { firstRedeclared, type Author, type Schema } from './fields/schema.js';
import type { RestoreOptions } from './guard.js';
import { rewind, type Journal } from './journal.js';
import { asStored, equal, type JsonObject } from './json.js';
import { SCOPE_RULE, isScope, type Kind } from './kind.js';
import { hasOldShape, migratedPatches } from './migrations.js';
import type { Model } from './model.js';
import type { Edit } from './patch.js';
import { conflictPolicy, forbiddenAction } from './policy.js';
import { refuse, type Refusal } from './refusal.js';
import { breaches } from './rules.js';

/** Why a plan was not carried out, if it wasn't. */
export type Stop = Refusal | MissingEvents | undefined;

/** The fields of an event that differ from one plan to another. */
type PlannedFields = Pick<Fact, 'kind' | 'type' | 'label' | 'writes' | 'inverse'> & Partial<Fact>;

const NO_DECLARATIONS: Declarations = { fields: {} };

/** One command being turned into events. Each event is decided on the state that the last one left. */
export class Decision {
  readonly events: Fact[] = [];
  readonly author: Author;
  readonly filter: CallerView | undefined;
  private readonly journal: Journal = [];
  /** The kind's declarations, if the log has others. The command's first event records them. */
  private declared?: Declarations;

  constructor(
    readonly kind: Kind,
    readonly model: Model,
    readonly command: Command,
    readonly commandContext: CommandContext,
    readonly scope: string,
  ) {
    this.author = { actor: commandContext.actor, at: commandContext.now };
    this.filter = commandContext.filter;
  }

  get who(): Who {
    return whoOf(this.model, this.author.actor);
  }

  /** Brings the stream up to the kind as it is now: its declarations, and the collections that it has gained. */
  upgrade(): Refusal | undefined {
    const { seq, state, schema } = this.model;
    const { collections, declarations = NO_DECLARATIONS } = this.kind;
    if (!equal(schema.declarations ?? NO_DECLARATIONS, declarations)) {
      const refusal = redeclared(this.kind, schema);
      if (refusal) return refusal;
      this.model.declare((this.declared = declarations), seq + 1, this.journal);
    }
    const gained = seq ? collections.filter((name) => !state[name]) : [];
    if (!gained.length) return;
    this.emit({
      kind: 'do',
      type: 'stream.upgrade',
      label: `Added ${gained.join(', ')}`,
      writes: gained.map((name) => ({ op: 'add', path: `/${name}`, value: {} })),
      inverse: gained.map((name) => ({ op: 'remove', path: `/${name}` })),
    });
  }

  /** Leaves the model as it was. */
  close(): void {
    rewind(this.journal);
  }

  /** One of an event's actions that this caller may not run now, if there is any. */
  forbiddenAction(target: Fact): string | undefined {
    const { actor, privileged } = this.commandContext;
    return privileged ? undefined : forbiddenAction(this.kind, target, this.model.role(actor));
  }

  /** The guard's options: the target's conflict policy, the caller's rights, and the kind's rules. */
  guarding(target: Fact, force?: boolean, sawOldValues?: boolean): RestoreOptions {
    const offenders = (edits: readonly Edit[]) => breaches(this.kind, this.model, edits, true);
    const mayRead = this.filter?.mayRestore(sawOldValues ? undefined : target);
    const isBound = !this.commandContext.privileged && (this.filter ?? this.kind.writeRules);
    const forbidden = isBound ? (edits: readonly Edit[]) => forbiddenEdits(this, edits, mayRead) : undefined;
    return { force, whole: conflictPolicy(this.kind, target) === 'fail', forbidden, offenders };
  }

  /** What to fetch before the caller's right to the old values of these events can be checked. */
  missingAudiences(targets: readonly Fact[]): MissingEvents | undefined {
    const { filter } = this;
    const audiences = filter && targets.filter((target) => !filter.hiddenIn(target));
    return audiences?.length ? { missing: { audiences } } : undefined;
  }

  /** Skipped records as the caller is told of them. */
  told(skipped: readonly Skip[]): readonly Skip[] {
    return this.filter?.skips(skipped) ?? skipped;
  }

  /** An older event as the guard should see it, with what the new event must record of that. */
  migrated(event: Fact): { target: Fact; migratedTarget?: Patches } | MissingEvents | Error {
    if (!hasOldShape(this.kind, event)) return { target: event };
    try {
      const patches = migratedPatches(this.kind, event, this.commandContext);
      return 'missing' in patches ? patches : { target: { ...event, ...patches }, migratedTarget: patches };
    } catch (error) {
      return error as Error;
    }
  }

  /** The entry of the command's one undoable event: a new one, unless it joins a group's. */
  claimEntry(entry = this.command.id): string {
    if (this.events.some((event) => event.kind === 'do' && event.entry !== undefined))
      throw new TypeError('it made two undoable events');
    return entry;
  }

  /** The model with this command's events so far. The last is applied only if something follows it. */
  current(): Model {
    const last = this.events.at(-1);
    if (last && last.seq > this.model.seq) this.model.apply(last, this.journal);
    return this.model;
  }

  emit(event: PlannedFields, { data, blobs }: Pick<Plan, 'data' | 'blobs'> = {}): void {
    const { stream, actor, device, now } = this.commandContext;
    const { depth } = this.kind.history;
    const inHistory = event.scope !== undefined || event.entry !== undefined;
    if (inHistory && !isScope(event.scope))
      throw new TypeError(`its history's scope must be ${SCOPE_RULE}, and is not for these args`);
    if (blobs && !blobs.every((hash) => /^[0-9a-f]{64}$/.test(hash)))
      throw new TypeError('its blobs must be SHA-256 hashes in lower-case hex');
    const fact: Fact = {
      stream,
      seq: this.current().seq + 1,
      command: this.command.id,
      kind: event.kind,
      type: event.type,
      label: event.label,
      actor,
      device,
      at: now,
      writes: event.writes,
      inverse: event.inverse,
      entry: event.entry,
      scope: event.scope,
      depth: inHistory && depth !== Infinity ? depth : undefined,
      strict: inHistory && conflictPolicy(this.kind, event) === 'refuse' ? true : undefined,
      conflict: event.conflict,
      actions: event.actions,
      group: event.group,
      joins: event.joins,
      tag: event.tag,
      redoable: event.redoable,
      exact: event.exact,
      target: event.target,
      targets: event.targets,
      failed: event.failed,
      outcome: event.outcome,
      skipped: event.skipped,
      marks: event.marks,
      textCauses: event.textCauses,
      madeAt: event.madeAt,
      blobs: blobs?.length ? [...new Set(blobs)] : undefined,
      collections: event.collections,
      declarations:
        event.baseline || event.collections
          ? this.kind.declarations
          : this.events.length
            ? undefined
            : this.declared,
      kindVersion: this.kind.declarations?.version,
      migratedTarget: event.migratedTarget,
      baseline: event.baseline,
      erases: event.erases,
      survivors: event.survivors,
      authors: event.authors,
    } satisfies Fact & EveryField<'envelope' | 'body'>;
    this.events.push(data ? { ...fact, ...extraFields(data) } : fact);
  }
}

/** Within one version a kind may declare more fields, but not change or drop what the log has declared. */
function redeclared({ name, declarations }: Kind, logged: Schema): Refusal | undefined {
  if (logged.declarations?.restricted && !declarations?.restricted)
    return refuse(
      'unavailable',
      `The kind ${name} has no read rule, and the stream has; that needs a new version`,
    );
  const found = firstRedeclared(logged, declarations);
  if (!found) return;
  const { collection, field } = found;
  const detail = `The kind ${name} declares the field ${field} of ${collection} otherwise than the stream does; that needs a new version`;
  // A node that lacks a declaration may only be older than the one that added it.
  return refuse(declarations?.fields[collection]?.[field] ? 'internal' : 'unavailable', detail);
}

function extraFields(data: object): JsonObject {
  const taken = reservedFieldOf(data);
  if (taken) throw new TypeError(`its data can't have a field named ${taken}`);
  return asStored(data) as JsonObject;
}
