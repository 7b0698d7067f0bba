export { dump } from './backup.js';
export { finishErasure, scrub, unfinishedErasures, type Scrubbing } from './erasure.js';
export { exportLog } from './export.js';
export type { EventFilter } from './inquiry.js';
export { keptSigningKey } from './keys.js';
export type { Manifest } from './manifest.js';
export { checkProjections, rebuildProjections } from './projections.js';
export { RESTORE_NOTE } from './restore.js';
export {
  FEED_START,
  compareCursors,
  feedEnd,
  feedPage,
  type FeedEntry,
  hasMoved,
  newEpoch,
  readFeed,
  searchEvents,
  tallyEvents,
} from './search.js';
export { Signer, type Restore, type Signing } from './signer.js';
export { verifyAside, type Verdict } from './verify.js';
