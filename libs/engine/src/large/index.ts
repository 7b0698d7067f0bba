/** What only a server needs, to work on a large state without keeping other work waiting. */
export type { IndexWork } from './indexes.js';
export { IndexNotReady, LargeState } from './large-state.js';
export { partsOf } from './patch-parts.js';
export * from './readable-lists.js';
export * from './record-lists.js';
export type { RecordList } from './record-map.js';
export * from './steps.js';
