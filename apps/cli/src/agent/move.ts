import type { Command } from 'commander';
import { moveAgent } from '#agents/move';
import type { Direction } from '#engine';
import { integer } from '../arguments.js';
import { result } from '../terminal/output.js';
import { describeMove } from './words.js';
import { openSite, withName } from './site.js';

const NEXT = {
  undo: 'Use `turnback redo` to bring the changes back.',
  redo: 'Use `turnback undo` to take the changes back again.',
};

/** `undo` and `redo` are one command, given a direction. */
export function defineMove(command: Command, direction: Direction): void {
  withName(command)
    .option('--steps <n>', `how many versions to ${direction} (default: 1)`, integer('--steps', 1))
    .action(async (name: string, { steps }: { steps?: number }) => {
      const moved = await moveAgent(await openSite(), name, direction, { steps });
      result(moved, () => [...describeMove(direction, moved), '', NEXT[direction]]);
    });
}
