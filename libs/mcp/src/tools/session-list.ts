import type { Tool } from '../tool.js';

export const sessionListTools: readonly Tool[] = [];
