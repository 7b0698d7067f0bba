/** The verifier, bulk revert and erasure on the kinds whose events hold files. */
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describePostgres, postgresUrl, sql, startServer, tempHome, turnback } from '../support/index.js';
import { TestWorkspace, lines } from '../support/workspace.js';

describePostgres('audits of every kind', () => {
  let url, server;
  beforeAll(async () => {
    url = await postgresUrl();
    server = await startServer({ env: { TURNBACK_DATABASE_URL: url } });
  });
  const post = (route, body = {}) => server.admin.post(`/v1/admin/${route}`, body);
  const verdictOn = (stream) => post('verify', { streams: [stream] });
  const problemsOf = async (stream) => (await post(`streams/${stream}/check`)).problems;

  test('a workspace', async () => {
    const user = await server.user();
    const ws = await TestWorkspace.attach(user, tempHome(), { 'a.txt': lines() });
    const checkpoint = await ws.checkpoint('start');
    const [first, second] = [ws.agent(), ws.agent()];
    const edit = await first.turn({ 'a.txt': lines({ 2: 'one' }) }, 'Write to Zebedee');
    await second.turn({ 'a.txt': lines({ 2: 'one', 18: 'two' }), 'b.txt': 'new' });
    for (const [type, args] of [
      ['workspace.undo', { change: edit.id }],
      ['workspace.redo', {}],
      ['history.undo', { conversation: second.id, steps: 2 }],
      ['history.redo', { conversation: second.id }],
      ['history.revert', { seq: (await ws.cards('kinds=edit'))[0].seq }],
      ['workspace.restore', { checkpoint }],
      ['workspace.redo', {}],
    ]) {
      await ws.user.run(type, args);
    }
    const verdict = await verdictOn(ws.stream);
    expect(verdict.fault ?? verdict.status).toBe('verified');
    expect(verdict.trusted.fileMerges).toBeGreaterThan(0);

    const cards = await ws.cards();
    expect(await problemsOf(ws.stream)).toEqual([]);
    await sql(url, 'update turnback.cards set undone = not undone where id = $1', [edit.id]);
    expect(await problemsOf(ws.stream)).toEqual(['its cards differ from the log']);
    await post(`streams/${ws.stream}/rebuild`);
    expect(await ws.cards()).toEqual(cards);

    const { streams } = await post('reverts', { actor: user.name, stream: ws.stream });
    expect(streams).toMatchObject([{ outcome: 'refused', code: 'conflict' }]);

    // The conversation's title is in the user's list too.
    for (const stream of [ws.stream, user.stream])
      await post(`streams/${stream}/erase`, { texts: ['Zebedee'] });
    const later = await ws.agent().turn({ 'c.txt': 'after' });
    await ws.user.run('workspace.undo', { change: later.id });
    expect(ws.read('c.txt')).toBeNull();
    expect((await verdictOn(ws.stream)).status).toBe('consistent');
    expect(
      gunzipSync(await post('backup'))
        .toString()
        .match(/.*Zebedee.*/g),
    ).toBeNull();
  });

  test('an agent', async () => {
    const user = await server.user();
    const [home, elsewhere] = [tempHome(), tempHome()];
    const cli = async (on, command, ...args) => {
      const { code, stderr } = await turnback([command, 'helper', ...args], { home: on, env: user.env });
      expect(code && stderr).toBe(0);
    };
    const save = (text) => {
      writeFileSync(join(home, 'agents/helper/instructions.md'), text);
      return cli(home, 'update', '-m', text);
    };
    const agent = user.on('agent:helper');
    await cli(home, 'create');
    await save('good');
    await save('bad');
    const since = (await agent.events()).at(-1).at;
    await save('worse');
    await agent.run('history.undo');
    await agent.run('history.redo');
    expect((await post('reverts', { actor: user.name, since })).streams).toMatchObject([
      { outcome: 'applied', events: 4 },
    ]);
    expect((await agent.state()).head.current.version).toBe(2);
    expect((await verdictOn(agent.stream)).status).toBe('verified');

    await post(`streams/${agent.stream}/erase`);
    await cli(elsewhere, 'pull');
    expect(readFileSync(join(elsewhere, 'agents/helper/instructions.md'), 'utf8')).toBe('good');
    await cli(elsewhere, 'log');
  });

  test('a studio', async () => {
    const studio = await (await server.user()).create('studio');
    const images = [];
    for (const prompt of ['a fox', 'a hen']) {
      const blob = createHash('sha256').update(prompt).digest('hex');
      await studio.request('PUT', studio.route(`blobs/${blob}`), { body: Buffer.from(prompt) });
      await studio.run('generate', { prompt, image: { blob, mimeType: 'image/png' } });
      images.push(blob);
    }
    await studio.run('history.undo');
    expect((await verdictOn(studio.stream)).status).toBe('verified');
    await post(`streams/${studio.stream}/erase`);
    const status = async (hash) => (await studio.request('GET', studio.route(`blobs/${hash}`))).status;
    expect(await Promise.all(images.map(status))).toEqual([200, 404]);
  });
});
