/** A real SQLite file behind the methods of expo-sqlite's database. Node 20 has no SQLite, so Python's runs it. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { atEnd } from './scratch.js';

const PROGRAM = `
import json, os, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.row_factory = sqlite3.Row
db.create_function('crash', 0, lambda: os.kill(os.getpid(), 9))
for line in sys.stdin.buffer:
    sql, params = json.loads(line)
    try:
        cursor = db.executescript(sql) if params is None else db.execute(sql, params)
        answer = {'rows': [dict(row) for row in cursor]}
    except sqlite3.Error as error:
        answer = {'error': str(error)}
    print(json.dumps(answer), flush=True)
`;

/** The SQL function `crash()` kills its process on the spot. */
export function openSqlite(file) {
  const child = spawn('python3', ['-c', PROGRAM, file], { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  atEnd(() => (child.stdin.end(), exited));
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function query(sql, params = null) {
    child.stdin.write(`${JSON.stringify([sql, params])}\n`);
    const { rows, error } = JSON.parse((await answers.next()).value ?? '{"error":"crashed"}');
    if (error) throw new Error(error);
    return rows;
  }
  return { execAsync: query, runAsync: query, getAllAsync: query };
}
