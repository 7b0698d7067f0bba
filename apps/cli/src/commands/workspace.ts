import type { Command } from 'commander';
import { defineChanges } from './workspace/changes.js';
import { defineCheckpoints } from './workspace/checkpoints.js';
import { defineSetup } from './workspace/setup.js';

export function define(command: Command): void {
  defineSetup(command);
  defineChanges(command);
  defineCheckpoints(command);
}
