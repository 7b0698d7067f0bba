export * from './cli.js';
export * from './databases.js';
export * from './device.js';
export * from './postgres.js';
export * from './programs.js';
export * from './scratch.js';
export * from './server.js';
export * from './user.js';
