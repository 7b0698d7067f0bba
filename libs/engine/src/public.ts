/** `turnback/engine`: what the author of a kind or a plug-in needs. */
export type { Access, Who } from './access/rules.js';
export type { Action, ArgsSchema, Change, Context, Plan, State, Write } from './action.js';
export { defineKind } from './define-kind.js';
export {
  BLANK,
  type Direction,
  type Event,
  type Fact,
  type RawState,
  type Role,
  type Skip,
} from './event.js';
export type { Fields } from './fields/field.js';
export { describeSkips } from './guard.js';
export type { HistorySummary } from './history.js';
export { equal, isObject, type Json, type JsonObject } from './json.js';
export { collection } from './kind.js';
export type {
  ArgsOf,
  Collection,
  Kind,
  KindDefinition,
  Migration,
  RecordOf,
  Rule,
  StateOf,
  TypeOf,
} from './kind.js';
export { ID_RULE, byRecord, isId, isPath, keysOf, patched } from './patch.js';
export type { Op, Patch, RecordOps } from './patch.js';
export type { TextEdit, TextEdits } from './text/edits.js';
export { placeOf } from './record-index.js';
export {
  isRefusal,
  noSuchStream,
  refuse,
  type Overwrite,
  type Refusal,
  type RefusalCode,
} from './refusal.js';
