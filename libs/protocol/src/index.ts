export * from './device.js';
export * from './frames.js';
export * from './limits.js';
export * from './problem.js';
export * from './stream-name.js';
