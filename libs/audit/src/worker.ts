/** A thread that does one part of verification, and ends. */
import { parentPort, workerData } from 'node:worker_threads';
import { checkChain } from './check-chain.js';
import { verify, type Task } from './verify.js';

const order = workerData as Task;
parentPort?.postMessage(
  order.task === 'chain' ? checkChain(order.file, order.earlier) : await verify(order.file, order.options),
);
