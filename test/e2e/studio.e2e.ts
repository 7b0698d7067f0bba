import { gunzipSync, gzipSync } from 'node:zlib';
import { png, startImageService } from '../support/images.js';
import { describePostgres, postgresUrl, sql, startServer, turnback, waitFor } from '../support/index.js';
import { MCP_CLIENTS } from '../support/mcp.js';

test('a wrong choice of image service stops the server with its variable’s name', async () => {
  const { code, stderr } = await turnback(['serve', '--port', '0'], {
    env: { TURNBACK_IMAGE_SERVICE: 'openai' },
  });
  expect([code, stderr]).toEqual([2, expect.stringContaining('TURNBACK_IMAGE_KEY')]);
});

test('nothing is paid for if the image could not be stored', async () => {
  const service = await startImageService();
  const server = await startServer({ env: { ...service.env, TURNBACK_BLOB_QUOTA: '1000' } });
  const user = await (await server.user()).create('studio');
  const { body } = await user.request('POST', user.route('generate'), { json: { prompt: 'x' } });
  expect([body.code, service.calls]).toEqual(['too_large', []]);
});

test('a session whose iterations name a retired model keeps them, and goes on with the current one', async () => {
  const service = await startImageService();
  const user = await (await (await startServer({ env: service.env })).user()).create('studio');
  await user.run('parameter_change', { parameters: { width: 1792, height: 1024 } });
  await user.run('generate', { prompt: 'Old', service: 'openai/dall-e-3' });
  await user.post(user.route('generate'), { prompt: 'New' });
  expect(Object.values((await user.state()).iterations)).toMatchObject([
    { service: 'openai/dall-e-3' },
    { service: 'openai/gpt-image-2.6-flare', parameters: { width: 1792, height: 1024 } },
  ]);
});

describePostgres('a studio on two nodes', () => {
  let service, database, one, other, user, stdio, http;
  beforeAll(async () => {
    [service, database] = [await startImageService(), await postgresUrl()];
    const env = { ...service.env, TURNBACK_DATABASE_URL: database };
    [one, other] = await Promise.all([startServer({ env }), startServer({ env })]);
    user = await one.user();
    [stdio, http] = await Promise.all([MCP_CLIENTS.stdio(user), MCP_CLIENTS.HTTP(user.via(other))]);
  });

  let sessionId, rest, request;
  beforeEach(async () => {
    service.calls.length = 0;
    ({ sessionId } = await http.call('create-session'));
    rest = user.via(other).on(`studio:${sessionId}`);
    request = { sessionId, prompt: 'A lighthouse', requestId: 'r1' };
  });

  /** Makes the service sit on its next call until the function that is returned is called. */
  function holdNextCall() {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    service.next.push(() => held);
    return () => release();
  }

  test('a call is watched and cancelled from the other node, and is not made again', async () => {
    holdNextCall();
    const route = rest.route('generations/r1');
    expect(await rest.get(route)).toEqual({ status: 'failed', mayBeCharged: false });
    const sent = stdio.raw('generate-image', request);
    await waitFor('the call', () => service.calls.length);
    expect(await rest.get(route)).toEqual({ status: 'running' });
    await rest.must('DELETE', route);
    expect(JSON.stringify(await sent)).toContain('cancelled');
    expect(await rest.get(route)).toEqual({ status: 'cancelled', mayBeCharged: true });
    expect(JSON.stringify(await http.raw('generate-image', request))).toContain('is not repeated');
    expect(service.calls).toHaveLength(1);
  });

  test('one call is paid for, through resends at once and later, an undo and a redo', async () => {
    const release = holdNextCall();
    const sent = [stdio, http, stdio, http].map((mcp) => mcp.raw('generate-image', request));
    await waitFor('the call', () => service.calls.length);
    release();
    const [first, ...repeats] = await Promise.all(sent);
    expect(first.content[1]).toEqual({
      type: 'image',
      mimeType: 'image/png',
      data: png(1).toString('base64'),
    });
    expect(first.structuredContent.iteration).toMatchObject({
      index: 0,
      service: 'openai/gpt-image-2.6-flare',
      parameters: { width: 1024, height: 1024 },
      ignoredParameters: ['width', 'height', 'steps', 'guidance_scale', 'seed'],
    });
    expect(repeats).toEqual([first, first, first]);

    await http.call('undo', { sessionId });
    expect(await stdio.raw('generate-image', request)).toEqual(first);
    await http.call('redo', { sessionId });
    expect((await http.raw('get-iteration', { sessionId })).content[1]).toEqual(first.content[1]);
    expect((await http.call('generate-image', { ...request, prompt: 'Other' })).error).toMatch(
      /different prompt/,
    );
    expect([service.calls.length, (await rest.events()).length]).toEqual([1, 4]);
  });

  test('a call that the service refuses appends nothing, and may be tried again', async () => {
    service.next.push(() => [429, { error: { message: 'Slow down' } }, { 'retry-after': '20' }]);
    service.next.push(() => [503, { error: { message: 'Overloaded' } }]);
    expect((await stdio.call('generate-image', request)).error).toMatch(
      /429: Slow down \(try again in 20 s\)$/,
    );
    expect((await stdio.call('generate-image', request)).error).toMatch(/503: Overloaded/);
    expect([service.calls.length, (await rest.events()).length]).toEqual([2, 1]);
    expect((await stdio.call('generate-image', request)).success).toBe(true);
  });

  test('a call that broke off may have been paid for, so it is not repeated', async () => {
    service.next.push((response) => void response.destroy());
    expect((await stdio.call('generate-image', request)).error).toMatch(/broke off/);
    expect((await http.call('generate-image', request)).error).toMatch(/new requestId/);
    expect(service.calls).toHaveLength(1);
  });

  test('nothing is paid for on behalf of a viewer, or for a prompt that could not be stored', async () => {
    const viewer = (await other.user()).on(rest.stream);
    await rest.run('member.set', { user: viewer.name, role: 'viewer' });
    expect((await viewer.request('POST', viewer.route('generate'), { json: { prompt: 'x' } })).status).toBe(
      403,
    );
    expect((await http.call('generate-image', { sessionId, prompt: 'a\0b' })).error).toMatch(/NUL/);
    expect(service.calls).toEqual([]);
  });

  test('a crash repeats no call, finished or not, and damaged snapshots heal unnoticed', async () => {
    const first = await stdio.call('generate-image', request);
    for (let round = 0; round < 6; round++) {
      await Promise.all([1, 2, 3, 4, 5].map((n) => rest.run('generate', { prompt: `${round}.${n}` })));
    }
    const snapshots = () =>
      sql(database, 'select seq, body from turnback.snapshots where stream = $1 order by seq', [rest.stream]);
    await waitFor('two snapshots', async () => {
      await rest.run('history.undo', { steps: 30 });
      await rest.run('history.redo', { steps: 30 });
      return (await snapshots()).length >= 2;
    });
    const before = await rest.state();

    const release = holdNextCall();
    const cutOff = stdio.call('generate-image', { ...request, requestId: 'r2' });
    await waitFor('the call', () => service.calls.length === 2);
    await one.stop('SIGKILL');
    release();
    expect((await cutOff).success).toBe(false);

    // The older snapshot is of another log, and the newer ones have a flipped bit.
    for (const [n, { seq, body }] of (await snapshots()).entries()) {
      const stale = gzipSync(JSON.stringify({ ...JSON.parse(gunzipSync(body)), hash: '0'.repeat(64) }));
      body[body.length >> 1] ^= 1;
      const update = 'update turnback.snapshots set body = $3 where stream = $1 and seq = $2';
      await sql(database, update, [rest.stream, seq, n ? body : stale]);
    }
    await sql(database, `update turnback.generations set alive_until = now() - interval '1 second'`);
    await one.start();

    expect(await rest.via(one).state()).toEqual(before);
    expect(await stdio.call('undo', { sessionId })).toMatchObject({
      previousState: { iterationCount: 30 },
      undoStackRemaining: 30,
    });
    expect(await stdio.call('generate-image', request)).toEqual(first);
    expect((await stdio.call('generate-image', { ...request, requestId: 'r2' })).error).toMatch(
      /new requestId/,
    );
    expect(service.calls).toHaveLength(2);
  });

  test('a node that is told to stop first records the image that it is waiting for', async () => {
    const release = holdNextCall();
    const answered = stdio.call('generate-image', request);
    await waitFor('the call', () => service.calls.length);
    const stopped = one.stop();
    await waitFor('the drain', () => one.log.includes('draining'));
    release();
    await Promise.all([answered, stopped]);
    expect((await http.call('generate-image', request)).iterationIndex).toBe(0);
    expect(service.calls).toHaveLength(1);
  });
});
