import type { Command } from 'commander';
import { defineMove } from '../agent/move.js';

export const define = (command: Command): void => defineMove(command, 'redo');
