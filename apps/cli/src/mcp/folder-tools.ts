import type { Tool } from '#mcp';

/** The tools that touch a folder on this machine, and so are served on stdio only. */
// prettier-ignore
export const FOLDER_TOOLS: readonly Tool[] = [
];
