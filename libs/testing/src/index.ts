export { testStream, type RunOptions, type TestStream } from './test-stream.js';
