import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { dump } from '#audit';
import { openBackup, restoreBackup } from '#audit/restore';
import { Log } from '#log';
import { FORMATS } from '#log/migrate';
import { PLUGINS } from '#serve/plugins';
import {
  BIN,
  ROOT,
  atEnd,
  cleanEnv,
  describeDatabases,
  describePostgres,
  postgresUrl,
  sql,
  startServer,
  tamper,
  tempFolder,
  tempHome,
  turnback,
  waitFor,
} from './support/index.js';

describeDatabases('a backup', ({ open, embedded }) => {
  test('holds any table, and is read in small pieces when large rows follow small ones', async () => {
    const [source, target] = [await open(), await open()];
    const log = await Log.open(source.pool);
    const table = 'create table turnback.later (n integer primary key, text text)';
    await source.pool.query(`${table}; insert into turnback.later
      select n, repeat('é"', case when n > 1100 then 200000 else 1 end) from generate_series(1, 1140) as n`);
    await source.pool.query(
      `insert into turnback.snapshots values ('space:large', 1, repeat('x', 9000000)::bytea)`,
    );
    const pieces = [];
    for await (const piece of dump(log, embedded)) pieces.push(piece);
    expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThan(2_000_000);

    const file = join(tempFolder(), 'backup');
    writeFileSync(file, gzipSync(pieces.join('')));
    await Log.open(target.pool);
    await target.pool.query(table);
    await restoreBackup(await openBackup(file), target.pool, { home: tempFolder(), format1Plugins: [] });
    const digest = async ({ pool }) =>
      (await pool.query(`select md5(string_agg(text, '' order by n)) from turnback.later`)).rows;
    expect(await digest(target)).toEqual(await digest(source));
  });

  test('holds the rows of its first moment, whatever is written and vacuumed while it is read', async () => {
    const { pool } = await open();
    const log = await Log.open(pool);
    await pool.query(`
      create table turnback.a (n integer primary key, text text);
      create table turnback.b (n integer, text text) partition by hash (n);
      create table turnback.b0 partition of turnback.b for values with (modulus 2, remainder 0);
      create table turnback.b1 partition of turnback.b for values with (modulus 2, remainder 1);
      insert into turnback.a select n, repeat('x', 500) from generate_series(1, 6000) as n;
      insert into turnback.b select * from turnback.a`);
    const { rows } = await pool.query(
      'select to_json(a)::text as json from turnback.a union all select to_json(b)::text from turnback.b',
    );
    let [turn, text] = [0, ''];
    for await (const piece of dump(log, embedded)) {
      text += piece;
      if (!text.includes('{"table":"a"}') || text.includes('{"table":"blobs"}')) continue;
      turn++;
      for (const table of ['turnback.a', 'turnback.b']) {
        await pool.query(`
          update ${table} set text = 'changed ${turn}' where n % 11 = ${turn % 4} or n % 53 = ${turn};
          delete from ${table} where n % 47 = ${turn};
          insert into ${table} values (${-turn}, 'new')`);
        await pool.query(`begin; delete from ${table} where n % 5 = 0; rollback`);
        await pool.query(`vacuum (freeze) ${table}`);
      }
    }
    expect(turn).toBeGreaterThan(10);
    const held = text.split('\n').filter((line) => line.startsWith('[{"n":'));
    expect(held.sort().join()).toBe(
      rows
        .map(({ json }) => `[${json}]`)
        .sort()
        .join(),
    );
    expect((await pool.query(`select from pg_namespace where nspname like 'turnback_%'`)).rowCount).toBe(0);
  });

  if (embedded)
    test('ends with an error if an erasure clears the database’s files meanwhile', async () => {
      const { pool, removeLeftovers } = await open();
      const read = async () => {
        for await (const piece of dump(await Log.open(pool), true))
          if (piece.includes('"table"')) await removeLeftovers();
      };
      await expect(read()).rejects.toThrow('An erasure');
    });

  test('of a format 1 database that never loaded its plug-ins keeps their tables', async () => {
    const [source, target] = [await open(), await open()];
    const restore = async (file, { pool }) =>
      restoreBackup(await openBackup(file), pool, { home: tempFolder(), format1Plugins: PLUGINS });
    await restore(join(ROOT, 'test/fixtures/format-1/backup.gz'), source);
    let text = '';
    for await (const piece of dump(await Log.open(source.pool), embedded)) text += piece;
    const file = join(tempFolder(), 'backup');
    writeFileSync(file, gzipSync(text));
    await restore(file, target);
    expect((await target.pool.query('select from turnback.generations')).rowCount).toBe(0);
    await Log.open(target.pool, PLUGINS);
  });

  test('of format 1 is migrated once its rows are in', async () => {
    const { pool } = await open();
    await restoreBackup(await openBackup(join(ROOT, 'test/fixtures/format-1/backup.gz')), pool, {
      home: tempFolder(),
      format1Plugins: PLUGINS,
    });
    expect((await pool.query('select from turnback.formats')).rowCount).toBe(FORMATS.length);
    expect((await pool.query('select stream from turnback.purges')).rows).toEqual([
      { stream: 'space:erased' },
    ]);
  });
});

test.each([
  ['SIGKILL', ['backup']],
  ['SIGINT', ['backup']],
  ['SIGKILL', ['audit', 'export', '--out']],
])('%s leaves no stray file of %j, and the earlier file as it was', async (signal, args) => {
  // More than a socket holds, so once it is sent the command is writing. It never ends.
  const server = createServer((_, response) =>
    response.write(Buffer.alloc(32_000_000), () => server.emit('sent')),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => server.close().closeAllConnections());
  const folder = tempFolder();
  writeFileSync(join(folder, 'file'), 'earlier');
  const env = {
    TURNBACK_HOME: tempHome(),
    TURNBACK_URL: `http://127.0.0.1:${server.address().port}`,
    TURNBACK_TOKEN: 'any',
  };
  const child = spawn(process.execPath, [BIN, ...args, join(folder, 'file')], { env: cleanEnv(env) });
  await once(server, 'sent');
  child.kill(signal);
  await once(child, 'exit');
  expect([readdirSync(folder), readFileSync(join(folder, 'file'), 'utf8')]).toEqual([['file'], 'earlier']);
});

describe('after a restore of an older backup', () => {
  let server, file, owner, revoked, removed, member, demoted, returned, link;
  const status = async (user, on, path = '/v1/me') => (await user.via(on).request('GET', path)).status;

  beforeAll(async () => {
    server = await startServer();
    const { admin } = server;
    [owner, revoked, removed, member, demoted, returned] = await Promise.all(
      Array.from({ length: 6 }, () => server.user()),
    );
    const setRole = ({ name }, role) => owner.run('member.set', { user: name, role });
    for (const user of [member, demoted, returned]) await setRole(user, 'editor');
    await owner.run('session.create', { id: 'a', title: 'Zebedee' });
    link = await owner.post('/v1/sign-in/links', {});
    file = join(tempFolder(), 'backup');
    await turnback(['backup', file], { env: admin.env });

    await admin.post(`/v1/admin/streams/${owner.stream}/erase`, { texts: ['Zebedee'] });
    for (const [user, role] of [
      [member, null],
      [demoted, 'viewer'],
      [returned, null],
      [returned, 'editor'],
    ])
      await setRole(user, role);
    await admin.must('DELETE', `/v1/admin/users/${removed.name}`);
    await admin.must('DELETE', `/v1/admin/tokens/${revoked.tokenId}`);
    await server.stop('SIGKILL');
    rmSync(join(server.home, 'database'), { recursive: true });
  });

  async function expectRevoked(on) {
    expect(await Promise.all([owner, revoked, removed].map((user) => status(user, on)))).toEqual([
      200, 401, 401,
    ]);
    expect((await on.admin.get('/v1/admin/users')).users.map(({ user }) => user)).not.toContain(removed.name);
    const { members } = (await on.admin.get(`/v1/admin/streams/${owner.stream}/state`)).state;
    expect([member, demoted, returned].map(({ name }) => members[name]?.role)).toEqual([
      undefined,
      'viewer',
      'editor',
    ]);
  }

  test('a new home says what it can’t know, and a sign-in link no longer works', async () => {
    const home = tempHome();
    const { code, stderr } = await turnback(['restore', file], { home });
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/can’t know what was revoked or erased.*--old-home/),
    ]);
    const { admin } = await startServer({ home });
    const json = { code: link.url.split('#code=')[1] };
    expect((await admin.request('POST', '/v1/sign-in', { json })).body.detail).toMatch(/already been used/);
  });

  test('a new home that is told of the old one revokes again', async () => {
    const home = tempHome();
    const { json } = await turnback(['restore', file, '--old-home', server.home, '--json'], { home });
    expect(json).toMatchObject({ revocationsKnown: true, erasedSince: [owner.stream] });
    await expectRevoked(await startServer({ home }));
  });

  test('the same home revokes again, only once, and keeps its newer admin token', async () => {
    writeFileSync(join(server.home, 'admin-token'), 'replaced');
    const { stdout, stderr } = await turnback(['restore', file], { home: server.home });
    expect(stdout).toMatch(/repeat 5 later revocations/);
    expect(stderr).toMatch(new RegExp(`^${owner.stream} was erased after this backup[^\n]*\n$`));
    expect(readFileSync(join(server.home, 'admin-token'), 'utf8').trim()).toBe('replaced');
    await expectRevoked(await server.start());

    await server.admin.post(`/v1/admin/streams/${owner.stream}/reopen`);
    await owner.run('member.set', { user: member.name, role: 'editor' });
    const back = await server.user(removed.name);
    await server.stop();
    await server.start();
    expect([await status(back, server), await status(member, server, owner.route('state'))]).toEqual([
      200, 200,
    ]);
  });
});

test('a restore repeats many revocations, each stream’s in their order', async () => {
  const server = await startServer();
  const owner = await server.user();
  const teams = [owner.on('space:a'), owner.on('space:b')];
  const users = Array.from({ length: 60 }, (_, n) => `u${n}`);
  const setRoles = (some, role) =>
    Promise.all(some.flatMap((user) => teams.map((team) => team.run('member.set', { user, role }))));
  for (const team of teams) await team.run('stream.create');
  await setRoles(users, 'owner');
  const file = join(tempFolder(), 'backup');
  await turnback(['backup', file], { env: server.admin.env });
  await setRoles(users, 'editor');
  await setRoles(users, 'viewer');
  await setRoles(users.slice(1), null);
  await server.stop();
  rmSync(join(server.home, 'database'), { recursive: true });

  await turnback(['restore', file], { home: server.home });
  await server.start();
  for (const team of teams)
    expect((await team.state()).members).toEqual({ [owner.name]: { role: 'owner' }, u0: { role: 'viewer' } });
});

describePostgres('when PostgreSQL is put back by other means', () => {
  test('a node revokes again what another node had revoked', async () => {
    const url = await postgresUrl();
    const env = { TURNBACK_DATABASE_URL: url };
    const [first, second] = [await startServer({ env }), await startServer({ env })];
    const user = await first.user();
    await first.admin.must('DELETE', `/v1/admin/tokens/${user.tokenId}`);
    await first.stop();
    const notes = join(second.home, 'revocations');
    await waitFor('the note', () =>
      readFileSync(join(notes, readdirSync(notes)[0]), 'utf8').includes(user.tokenId),
    );

    await tamper(
      url,
      `delete from turnback.event_rows where type = 'token.revoke';
       update turnback.streams s set seq = e.seq, hash = e.hash from turnback.events e
       where s.stream = 'system:admin' and e.stream = s.stream and e.seq = s.seq - 1`,
    );
    const revocations = () => sql(url, `select from turnback.events where type = 'token.revoke'`);
    await waitFor('the revocation', async () => (await revocations()).length);
    expect((await user.via(second).request('GET', '/v1/me')).status).toBe(401);
  });
});
