import { randomUUID } from 'node:crypto';
import { startServer, tempHome, turnback } from '../support/index.js';
import { MCP_CLIENTS, httpClient, stdioClient } from '../support/mcp.js';

test('an agent’s history is the same on both transports and after a crash, and is not another agent’s', async () => {
  const server = await startServer();
  const user = await server.user();
  await user.run('session.create', { id: 's', title: 'Before' });
  const stdio = await stdioClient({ env: user.env, args: ['--agent', 'cursor'] });
  const http = await httpClient(server.url, user.token, { headers: { 'turnback-device': 'cursor' } });
  await stdio.call('space-rename-session', { id: 's', title: 'After' });

  await server.stop('SIGKILL');
  expect((await stdio.call('space-undo')).error).toMatch(/Cannot reach the server/);
  await server.start();

  expect((await (await MCP_CLIENTS.HTTP(user)).call('space-undo')).error).toBe('Nothing to undo');
  expect((await http.call('space-undo')).outcome).toBe('applied');
  expect((await stdio.call('space-redo')).outcome).toBe('applied');
});

test('turnback mcp starts the local server, and again after it is stopped', async () => {
  const home = tempHome();
  const mcp = await stdioClient({ home });
  const sessionId = randomUUID();
  await mcp.call('create-session', { sessionId });
  await mcp.call('set-parameters', { sessionId, parameters: { steps: 30 } });
  expect((await turnback(['stop'], { home })).code).toBe(0);
  expect((await mcp.call('undo', { sessionId })).undoneAction.description).toBe(
    'Changed steps from 20 to 30',
  );
  expect(mcp.errors).toEqual([]);
  await turnback(['stop'], { home });
});
