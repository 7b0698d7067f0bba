import type { Command } from 'commander';
import { defineAgent } from './workspace/agent.js';
import { defineBackground } from './workspace/background.js';
import { defineChanges } from './workspace/changes.js';
import { defineCheckpoints } from './workspace/checkpoints.js';
import { defineSetup } from './workspace/setup.js';

export function define(command: Command): void {
  defineSetup(command);
  defineChanges(command);
  defineCheckpoints(command);
  defineAgent(command);
  defineBackground(command);
}
