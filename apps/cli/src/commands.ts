import type { CommandEntry } from '#cli-kit/command';
import { agentCommands } from '#plugins/agent-versions/cli/index';
import { sessionCommands } from '#plugins/sessions/cli/index';
import { workspaceCommands } from '#plugins/workspace/cli/index';

/** Every command, in the order of `turnback --help`. Only the one that is run gets loaded. */
// prettier-ignore
export const COMMANDS: CommandEntry[] = [
  { name: 'serve', summary: 'Run the server', examples: ['serve --port 8080'], load: () => import('./commands/serve.js') },
  { name: 'stop', summary: 'End the server and host that were started in the background', examples: ['stop'], load: () => import('./commands/stop.js') },
  ...sessionCommands,
  { name: 'watch', summary: 'Print the events of a stream as they commit', examples: ['watch', 'watch notes:team --after 0 --json'], load: () => import('./commands/watch.js') },
  { name: 'pair', summary: 'Sign a phone or a browser in to the app, by link or QR code', examples: ['pair'], load: () => import('./commands/pair.js') },
  ...workspaceCommands,
  { name: 'token', summary: 'Make a credential for a user', examples: ['token alice --expires-in 30d'], load: () => import('./commands/token.js') },
  { name: 'admin', summary: 'Users, tokens, streams and devices; bulk revert and erasure', examples: ['admin users', 'admin tokens --user alice', 'admin revert --device agent:mcp --since 1h --dry-run', 'admin erase notes:team --text "Jane Doe"'], load: () => import('./commands/admin.js') },
  { name: 'audit', summary: 'Export, verify and replay the log', examples: ['audit export --out log.jsonl', 'audit verify log.jsonl --key key.pem --manifest earlier.jsonl', 'audit replay log.jsonl --stream notes:team --at 42 --json', 'audit diff log.jsonl --stream notes:team --from 10 --to 42', 'audit blame --stream notes:team --path /pages/p1/title', 'audit log --actor alice --since 2h'], load: () => import('./commands/audit.js') },
  { name: 'backup', summary: 'Save everything to a file, while serving', examples: ['backup turnback.backup'], load: () => import('./commands/backup.js') },
  { name: 'restore', summary: 'Put a backup into an empty home or database', examples: ['restore turnback.backup'], load: () => import('./commands/restore.js') },
  ...agentCommands,
  { name: 'mcp', summary: 'Serve the MCP tools on stdin and stdout', examples: ['mcp --agent cursor'], load: () => import('./commands/mcp.js') },
];
