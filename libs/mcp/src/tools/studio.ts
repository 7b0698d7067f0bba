import type { Tool } from '../tool.js';

export const studioTools: readonly Tool[] = [];
