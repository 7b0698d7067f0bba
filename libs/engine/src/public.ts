/** `turnback/engine`: what the author of a kind needs. */
export type { Action, Change, Context, Plan, State, Write } from './action.js';
export type { Event, Fact } from './event.js';
export type { Json } from './json.js';
export { collection, defineKind } from './kind.js';
export type { ArgsOf, Collection, Kind, Rule, StateOf, TypeOf } from './kind.js';
export { refuse, type Refusal } from './refusal.js';
