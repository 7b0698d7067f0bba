import type { Command } from 'commander';

export function define(command: Command): void {
  command
    .option('--agent <name>', 'names the agent, so that each has its own history in the session list', 'mcp')
    .action(async ({ agent }: { agent: string }) => {
      const { serveMcp } = await import('../mcp/serve.js');
      serveMcp(agent);
    });
}
