import { moveCommand } from '../agent/move.js';

export const { define, shortcut } = moveCommand('redo');
