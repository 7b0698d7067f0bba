export { Batcher } from './batcher.js';
export * from './chain.js';
export { RejectedData, type Append } from './group-commit.js';
export { Log } from './log.js';
export { Reader, parseHead, parseRow, type Head, type Stored } from './reader.js';
export type { Tables } from './tables.js';
export { sizeOf } from './size.js';
export { LoadedStream, asEntry, bytesOf, withoutPatches } from './loaded-stream.js';
