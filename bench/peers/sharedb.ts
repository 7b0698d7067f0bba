import { join } from 'node:path';
import { runTethered, sql, waitFor } from '../harness/index.js';
import { jsonSocket } from '../harness/wire.js';

/**
 * ShareDB as a system under the sync and text workloads. A user's list or page is one document, and undo
 * sends the inverted op. The load speaks its wire protocol directly, so it isn't charged for its client library.
 */
export async function startShareDb(databaseUrl: string, sessions = 0) {
  const server = runTethered(process.execPath, [join(import.meta.dirname, 'sharedb-server.js'), databaseUrl]);
  await waitFor('ShareDB', () => server.stdout || !server.running);
  if (!server.running) throw new Error(server.stderr);
  const url = `ws://127.0.0.1:${server.stdout.trim()}`;
  let documents = 0;

  /** A subscribed socket. `next` resolves at its next op, which is the acknowledgement if it sent that op. */
  async function subscriber(d: string) {
    let wanted = { action: 'hs', resolve: () => {} };
    const next = (action: string) => new Promise<void>((resolve) => (wanted = { action, resolve }));
    const socket = await jsonSocket(url, ({ a, error }) => {
      if (error) throw new Error(`ShareDB said: ${error.message}`);
      if (a === wanted.action) wanted.resolve();
    });
    const ask = (message) => {
      socket.send(JSON.stringify(message));
      return next(message.a);
    };
    await ask({ a: 'hs', protocol: 1, protocolMinor: 2 });
    await ask({ a: 's', c: 'spaces', d });
    return { ask, next };
  }

  /** Makes a document, and returns what submits a change of it and waits until a second socket has that. */
  async function document(type: string, data: unknown) {
    const d = `user${++documents}`;
    const [writer, watcher] = [await subscriber(d), await subscriber(d)];
    let version = 0;
    const submit = (change) => {
      const message = { a: 'op', c: 'spaces', d, v: version, seq: ++version, ...change };
      return Promise.all([watcher.next('op'), writer.ask(message)]);
    };
    await submit({ create: { type, data } });
    return submit;
  }

  async function page(body: string) {
    const submit = await document('text-unicode', body);
    return {
      type: ([at, remove, insert]) => submit({ op: [at, remove && { d: remove }, insert].filter(Boolean) }),
    };
  }

  async function user() {
    const rows = Object.fromEntries(
      Array.from({ length: sessions }, (_, index) => [`s${index}`, session(index)]),
    );
    const submit = await document('json0', { sessions: rows });

    const set = (id, field, value) => {
      const op = [{ p: ['sessions', id, field], od: rows[id][field], oi: value }];
      const inverse = [id, field, rows[id][field]];
      rows[id][field] = value;
      return { done: submit({ op }), inverse };
    };
    const stacks = { undo: [], redo: [] };
    return {
      act({ verb, id, value }) {
        const undoing = verb === 'undo' || verb === 'redo';
        const change = undoing ? stacks[verb].pop() : [id, verb === 'rename' ? 'title' : 'archived', value];
        const { done, inverse } = set(...change);
        stacks[verb === 'undo' ? 'redo' : 'undo'].push(inverse);
        if (!undoing) stacks.redo.length = 0;
        return done;
      },
    };
  }

  const logged = async () =>
    Number((await sql(databaseUrl, 'select count(*) from ops'))[0].count) - documents;
  return { user, page, logged };
}

function session(index: number) {
  const flags = { archived: false, closed: false, bookmarked: false, pinned: false };
  return {
    title: `Session ${index}`,
    projectId: null,
    position: `a${index}`,
    status: 'ended',
    ...flags,
    snoozedUntil: null,
  };
}
