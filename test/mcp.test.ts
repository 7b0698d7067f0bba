import { png } from './support/images.js';
import { startServer, turnback } from './support/index.js';
import { MCP_CLIENTS } from './support/mcp.js';

const DEFAULTS = { width: 512, height: 512, steps: 20, guidance_scale: 7.5, seed: null };

let server;
beforeAll(async () => {
  server = await startServer();
});

describe.each(['stdio', 'HTTP'])('over %s', (transport) => {
  let user, mcp;
  beforeAll(async () => {
    user = await server.user();
    mcp = await MCP_CLIENTS[transport](user);
  });

  /** A new session with an iteration for each prompt; `call` gives a tool its id. */
  async function session(...prompts) {
    const { sessionId } = await mcp.call('create-session');
    const call = (name, args = {}) => mcp.call(name, { sessionId, ...args });
    const made = [];
    for (const prompt of prompts) made.push((await call('record-iteration', { prompt })).iteration);
    return { sessionId, call, made, rest: user.on(`studio:${sessionId}`) };
  }

  test('every tool has both schemas, and annotations that tell the truth', () => {
    for (const { inputSchema, outputSchema, description } of mcp.tools) {
      expect([inputSchema.type, outputSchema.required, typeof description]).toEqual([
        'object',
        ['success'],
        'string',
      ]);
    }
    const hints = Object.fromEntries(mcp.tools.map(({ name, annotations }) => [name, annotations]));
    expect(hints.undo).toMatchObject({ readOnlyHint: false, idempotentHint: false, openWorldHint: false });
    expect(hints['generate-image']).toMatchObject({ destructiveHint: false, openWorldHint: true });
    expect(hints.history).toMatchObject({ readOnlyHint: true, destructiveHint: false });
  });

  test('undo takes back generations one by one, and redo returns them', async () => {
    const prompts = Array.from({ length: 11 }, (_, n) => `Harbour, take ${n}`);
    const { sessionId, call, made } = await session(...prompts);
    const actionOf = (n) => ({
      type: 'generate',
      description: `Generated image with prompt '${prompts[n]}'`,
      timestamp: made[n].timestamp,
    });

    const first = await mcp.raw('undo', { sessionId });
    const expected = {
      success: true,
      sessionId,
      undoneAction: actionOf(10),
      previousState: { iterationIndex: 9, iterationCount: 10, lastPrompt: prompts[9] },
      undoStackRemaining: 10,
      redoStackAvailable: 1,
    };
    expect(first).toEqual({
      content: [{ type: 'text', text: JSON.stringify(expected) }],
      structuredContent: expected,
    });

    await call('undo');
    expect(await call('undo')).toMatchObject({
      undoneAction: actionOf(8),
      previousState: { iterationIndex: 7, iterationCount: 8, lastPrompt: prompts[7] },
      undoStackRemaining: 8,
      redoStackAvailable: 3,
    });
    expect(await call('redo')).toEqual({
      success: true,
      sessionId,
      redoneAction: actionOf(8),
      currentState: { iterationIndex: 8, iterationCount: 9, lastPrompt: prompts[8] },
      undoStackAvailable: 9,
      redoStackRemaining: 2,
    });
    expect(await call('history')).toMatchObject({
      undo: { 0: actionOf(8) },
      redo: [actionOf(9), actionOf(10)],
    });

    await call('record-iteration', { prompt: 'Something else' });
    expect(await call('redo')).toEqual({
      success: false,
      error: 'Nothing to redo',
      sessionId,
      undoStackAvailable: 10,
      redoStackRemaining: 0,
    });
  });

  test('a change of parameters is one action, and one that changes nothing is none', async () => {
    const { call } = await session('a', 'b');
    const set = async (parameters) => (await call('set-parameters', { parameters })).parameters;
    expect(await set({ steps: 20 })).toEqual(DEFAULTS);
    expect(await set({ guidance_scale: 12 })).toEqual({ ...DEFAULTS, guidance_scale: 12 });
    await set({ width: 768, seed: 0 });
    expect((await call('undo')).undoneAction.description).toBe(
      'Changed width from 512 to 768, seed from random to 0',
    );

    const { undoneAction, previousState, undoStackRemaining } = await call('undo');
    expect(undoneAction).toMatchObject({
      type: 'parameter_change',
      description: 'Changed guidance_scale from 7.5 to 12.0',
    });
    expect([previousState, undoStackRemaining]).toEqual([{ iterationIndex: 1, iterationCount: 2 }, 2]);
    expect((await call('list-iterations')).parameters).toEqual(DEFAULTS);
  });

  test('there is nothing to undo in a fresh session, or past 50 steps', async () => {
    const { sessionId, call, rest } = await session();
    const nothing = { success: false, error: 'Nothing to undo', sessionId, undoStackRemaining: 0 };
    expect(await call('undo')).toEqual({ ...nothing, redoStackAvailable: 0 });
    await call('record-iteration', { prompt: 'only' });
    expect((await call('undo')).previousState).toEqual({ iterationIndex: -1, iterationCount: 0 });

    await Promise.all(Array.from({ length: 52 }, (_, n) => rest.run('generate', { prompt: `${n}` })));
    // Sent together, each is still told where it left the session.
    const undone = await Promise.all(Array.from({ length: 50 }, () => call('undo')));
    for (const { previousState, undoStackRemaining } of undone) {
      expect(previousState.iterationCount).toBe(undoStackRemaining + 2);
    }
    expect(await call('undo')).toEqual({ ...nothing, redoStackAvailable: 50 });
  });

  test('a rollback keeps the later iterations, and can be undone', async () => {
    const { call, made } = await session('a', 'b', 'c');
    expect(await call('rollback-iteration', { iterationIndex: 0 })).toMatchObject({
      rolledBackTo: 0,
      currentIteration: made[0],
    });
    for (const iterationIndex of [3, -1]) {
      expect(await call('rollback-iteration', { iterationIndex })).toMatchObject({
        success: false,
        maxValidIndex: 2,
      });
    }
    expect((await call('record-iteration', { prompt: 'd' })).iterationIndex).toBe(3);
    expect((await call('undo')).previousState).toEqual({
      iterationIndex: 0,
      iterationCount: 3,
      lastPrompt: 'a',
    });
    expect(await call('undo')).toMatchObject({
      undoneAction: { type: 'rollback' },
      previousState: { iterationIndex: 2 },
    });
    expect((await call('list-iterations', { offset: 1 })).iterations).toEqual(made.slice(1));
  });

  test('an image larger than a command comes back byte for byte after undo and redo', async () => {
    const { sessionId, call, rest } = await session();
    const data = Buffer.concat([png(1), Buffer.alloc(1_200_000, 7)]).toString('base64');
    const wrapped = `data:image/png;base64,${data.replace(/.{76}/g, '$&\r\n')}`;
    const { content } = await mcp.raw('record-iteration', { sessionId, prompt: 'big', image: wrapped });
    expect(content[1]).toEqual({ type: 'image', mimeType: 'image/png', data });
    await call('undo');
    await call('redo');
    expect((await mcp.raw('get-iteration', { sessionId })).content[1].data === data).toBe(true);
    expect(JSON.stringify(await rest.state()).length).toBeLessThan(1000);
  });

  test('a session that is missing, misnamed or someone else’s is not found', async () => {
    const theirs = (await (await server.user()).create('studio')).stream.slice('studio:'.length);
    const calls = {
      undo: {},
      redo: {},
      history: {},
      'list-iterations': {},
      'generate-image': { prompt: 'x' },
      'record-iteration': { prompt: 'x', image: png().toString('base64') },
      'set-parameters': { parameters: { steps: 1 } },
      'rollback-iteration': { iterationIndex: 0 },
    };
    for (const sessionId of ['nowhere', 'a/b', '', theirs]) {
      for (const [name, args] of Object.entries(calls)) {
        expect(await mcp.call(name, { sessionId, ...args })).toEqual({
          success: false,
          error: 'Session not found',
          sessionId,
        });
      }
    }
  });

  test.each([
    ['undo', { sessionId: undefined }, /sessionId/],
    ['undo', { steps: 2 }, /steps/],
    ['create-session', {}, /already exists/],
    ['create-session', { sessionId: 'a/b' }, /letters, digits/],
    ['record-iteration', { prompt: ' ' }, /prompt/],
    ['record-iteration', { prompt: 'a\0b' }, /NUL/],
    ['record-iteration', { prompt: 'x', image: 'not base64!' }, /image: must be base64/],
    ['set-parameters', { parameters: { width: 0 } }, /width/],
    ['set-parameters', { parameters: { colour: 1 } }, /colour/],
    ['generate-image', { prompt: 'x' }, /TURNBACK_IMAGE_SERVICE/],
  ])('%s refuses %j, names the cause and changes nothing', async (name, args, cause) => {
    const { call, rest } = await session();
    expect(await call(name, args)).toMatchObject({ success: false, error: expect.stringMatching(cause) });
    expect(await rest.events()).toHaveLength(1);
  });

  if (transport === 'stdio')
    test('calls sent together take effect in the order sent', async () => {
      const { call } = await session('Earlier');
      const image = png(1).toString('base64');
      const [, undone] = await Promise.all([
        call('record-iteration', { prompt: 'Later', image }),
        call('undo'),
      ]);
      expect(undone.undoneAction.description).toContain('Later');
    });

  test('list-sessions shows the user’s own', async () => {
    const { sessionId } = await session('a');
    const { sessions } = await mcp.call('list-sessions');
    expect(sessions).toContainEqual({ sessionId, iterationIndex: 0, iterationCount: 1, lastPrompt: 'a' });
  });

  test('in the session list, the agent and the user undo only their own actions', async () => {
    await mcp.call('space-create-session', { id: 's1', title: 'Fix login' });
    await user.run('session.create', { id: 's2', title: 'Write docs' });
    await user.run('session.bookmark', { ids: ['s2'] });
    expect(await mcp.call('space-update-sessions', { action: 'archive', ids: ['s1'] })).toMatchObject({
      changed: true,
      undoStackAvailable: 1,
    });
    expect((await user.events()).at(-1).device).toBe('agent:mcp');

    expect((await user.run('history.undo')).events[0].type).toBe('session.bookmark');
    expect((await mcp.call('space-list-sessions', { view: 'archived' })).sessions).toMatchObject([
      { id: 's1' },
    ]);

    await mcp.call('space-rename-session', { id: 's2', title: 'The agent’s' });
    await user.run('session.rename', { id: 's2', title: 'Mine' });
    expect(await mcp.call('space-undo')).toMatchObject({ success: false, skipped: [{ reason: 'changed' }] });
    expect(await mcp.call('space-undo')).toMatchObject({ success: true, outcome: 'applied' });
    expect((await user.state()).sessions).toMatchObject({ s1: { archived: false }, s2: { title: 'Mine' } });
    expect((await mcp.call('space-redo')).success).toBe(true);

    await mcp.call('space-snooze-sessions', { ids: ['s2'], until: '2999-01-01T00:00:00Z' });
    await mcp.call('space-move-sessions', { ids: ['s2'], projectId: null, before: 's1' });
    const { undo } = await mcp.call('space-history');
    expect(undo.map(({ type }) => type)).toEqual(['session.move', 'session.snooze', 'session.archive']);
    expect((await mcp.call('space-list-sessions')).sessions).toMatchObject([{ id: 's2' }, { id: 's1' }]);
  });

  test('a client of the newest protocol is served too', async () => {
    const modern = await MCP_CLIENTS[transport](user, { versionNegotiation: { mode: 'auto' } });
    expect(modern.client.getNegotiatedProtocolVersion() >= '2026').toBe(true);
    const { sessionId } = await session('a');
    expect((await modern.call('undo', { sessionId })).redoStackAvailable).toBe(1);
  });

  test('nothing but protocol reached the client', () => {
    expect(mcp.errors).toEqual([]);
  });
});

test('/mcp needs a user’s token and the server’s own origin', async () => {
  const user = await server.user();
  const json = { jsonrpc: '2.0', id: 1, method: 'tools/list' };
  const statusWith = async (headers) => {
    const accept = 'application/json, text/event-stream';
    return (await user.request('POST', '/mcp', { json, headers: { accept, ...headers } })).status;
  };
  expect(await statusWith({})).toBe(200);
  expect(await statusWith({ authorization: 'Bearer wrong' })).toBe(401);
  expect(await statusWith({ origin: 'https://elsewhere.example' })).toBe(403);
});

test('/mcp answers a plain call in JSON just as the SDK does in a stream, and leaves it the rest', async () => {
  const user = await server.user();
  const params = { name: 'undo', arguments: { sessionId: 'none' }, _meta: { progressToken: 1 } };
  const call = { jsonrpc: '2.0', id: 'a', method: 'tools/call', params };
  const accept = 'application/json, text/event-stream';
  const post = (json, headers = {}) =>
    user.request('POST', '/mcp', { json, headers: { accept, ...headers } });

  for (const json of [call, { ...call, params: { name: 'undo' } }]) {
    const [, streamed] = /^data: (.+)$/m.exec((await post([json])).body);
    expect((await post(json)).body).toEqual(JSON.parse(streamed));
  }
  expect((await post(call, { accept: 'text/html' })).status).toBe(406);
  expect((await post(call, { 'mcp-protocol-version': '1999-01-01' })).status).toBe(400);
  expect((await post({ ...call, jsonrpc: '1.0' })).status).toBe(400);
  expect((await post({ ...call, params: { ...params, _meta: { progressToken: {} } } })).status).toBe(400);
  expect((await post({ ...call, id: undefined })).status).toBe(202);
});

test('turnback mcp answers what was piped to it, with nothing else on stdout, and ends with its input', async () => {
  const hello = {
    protocolVersion: '2025-06-18',
    capabilities: {},
    clientInfo: { name: 'pipe', version: '1' },
  };
  const input = [
    { id: 1, method: 'initialize', params: hello },
    { method: 'notifications/initialized' },
    { id: 2, method: 'tools/call', params: { name: 'undo', arguments: { sessionId: 'nowhere' } } },
  ].map((message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const { code, stdout } = await turnback(['mcp'], { env: (await server.user()).env, input: input.join('') });
  const answers = stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect([code, answers]).toMatchObject([
    0,
    [{ id: 1 }, { result: { structuredContent: { error: 'Session not found' } } }],
  ]);
});
