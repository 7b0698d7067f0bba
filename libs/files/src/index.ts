// Line counts and patches are a separate entry point, `turnback/files/lines`, because they load a diff library.
export type { CheckoutResult, Recovered } from './checkout.js';
export { databaseOf } from './databases.js';
export { isDiskFull, mapPaced, readIfPresent, writeDurably } from './disk.js';
export { Folder, realPath } from './folder.js';
export type { Capture, CaptureOptions, FolderOptions, Step } from './folder.js';
export { ancestors, childPath, FilesError, invert, isContent, isWithin, publicBlobs, same } from './model.js';
export type { Change, Conflict, Content, LeftOut, PathState, Plan } from './model.js';
export type { Reason, Roots, Uncaptured, Write } from './model.js';
export { MoveFinder, movingBack } from './moves.js';
export { pathBytes } from './names.js';
export { hashOf } from './pack.js';
export { mergeInto, planChanges, planRestore, planSwitch } from './plan.js';
export type { PlanOptions } from './plan.js';
export type { Progress } from './scan.js';
export { BlobStore } from './store.js';
export { download, upload } from './transfer.js';
export type { OutgoingBlob, Remote } from './transfer.js';
export {
  compareTrees,
  diffTrees,
  entryAt,
  patchTree,
  readFolder,
  stateAt,
  TreeReader,
  walkTree,
} from './tree.js';
