export { filterBaseline, filterEvent, type FilteredEvent, type Held } from './access/filter-event.js';
export { filterFor, type ReadFilter } from './access/read-filter.js';
export { audienceOf, includes, type Audience } from './access/audience.js';
export { AccessTracker, targetsOf, type Removal, type Trace, type TracedEvent } from './access/tracker.js';
export { canRead, whoOf, type Who } from './access/rules.js';
export type * from './action.js';
export { Drafts } from './changes.js';
export { commonActions, type MoveArgs } from './common-actions.js';
export { decide, decideInSteps, unknownType } from './decide.js';
export * from './command.js';
export { defineKind } from './define-kind.js';
export { BLANK, EVENT_FIELDS } from './event.js';
export type * from './event.js';
export * from './fetched.js';
export { idsIn } from './fields/ref.js';
export { Schema, firstRedeclared, misfitOf, stamped } from './fields/schema.js';
export { describeSkips, skippedAs, isTakenBack, restore, restoreAll, type Restoration } from './guard.js';
export * from './history.js';
export * from './journal.js';
export * from './json.js';
export * from './kind.js';
export { marksFor, movesOf } from './marks.js';
export {
  hasOldShape,
  migratedPatches,
  migratedCommand,
  migratedRecord,
  migratedSeen,
  tooOld,
} from './migrations.js';
export * from './model.js';
export { stateViewOf } from './read-only.js';
export * from './patch.js';
export { predatesMerging } from './plain-reverts.js';
export { missingEntries, recallEntries } from './recall.js';
export { compareRows, placeOf, rowOf, type IndexDefinition, type IndexRow } from './record-index.js';
export { dangling, followRemovals } from './references.js';
export { referrersOf } from './referrers.js';
export * from './refusal.js';
export { indexesOf, rowsOf } from './rules.js';
export { scopeArgNames } from './scope-args.js';
export * from './seen.js';
export * from './text/edits.js';
export * from './text/missed.js';
export * from './text/narrow.js';
export * from './text/transform.js';
export type { UndoEdits } from './text/undo-edits.js';
