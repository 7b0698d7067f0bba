import type { Command } from 'commander';
import { defineAgent } from './agent.js';
import { defineBackground } from './background.js';
import { defineChanges } from './changes.js';
import { defineCheckpoints } from './checkpoints.js';
import { defineDiff } from './diff.js';
import { defineLog } from './log.js';
import { defineRewind } from './rewind.js';
import { defineSetup } from './setup.js';

export function define(command: Command): void {
  defineSetup(command);
  defineLog(command);
  defineDiff(command);
  defineChanges(command);
  defineRewind(command);
  defineCheckpoints(command);
  defineAgent(command);
  defineBackground(command);
}
