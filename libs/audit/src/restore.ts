/** Puts a backup into an empty database, all or nothing, and its keys into the home folder. */
import { createReadStream, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { sql, type Kysely } from 'kysely';
import { errorCode, Failure } from '#local/failure';
import { privateFolder, readPrivateFile, writePrivateFile } from '#local/home';
import { FORMAT, type Tables } from '#log';
import { HOME_FILES, tablesOf, type Mark } from './backup.js';
import { newEpoch } from './search.js';
import { MANIFESTS } from './signer.js';

/** Left in the home folder until the server has recorded the restore. It holds the backup's time. */
export const RESTORE_NOTE = 'restored';

const INSERT_BYTES = 4 * 1024 * 1024;

/** A backup whose header has been read. */
export interface Backup {
  readonly path: string;
  readonly at: string;
  readonly lines: AsyncIterable<string>;
}

const bad = (path: string, cause: string, hint?: string) =>
  new Failure(`${path} ${cause}. Nothing was restored.`, { code: 'invalid', hint });

async function* linesOf(path: string, onProgress?: (bytes: number) => void): AsyncGenerator<string> {
  const file = createReadStream(path);
  const input = pipeline(file, createGunzip({ chunkSize: 256 * 1024 }), () => {});
  let begun = false;
  try {
    // Not `readline`: newer versions of Node also end its lines at U+2028, which users' text may hold.
    let rest = '';
    for await (const chunk of input.setEncoding('utf8') as AsyncIterable<string>) {
      begun = true;
      onProgress?.(file.bytesRead);
      const lines = chunk.split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop()!;
      yield* lines;
    }
  } catch (error) {
    if (!errorCode(error)?.startsWith('Z_')) throw error;
    const foreign = !begun && errorCode(error) === 'Z_DATA_ERROR';
    throw bad(path, foreign ? 'is not a Turnback backup, or is damaged' : 'is cut short or damaged');
  } finally {
    file.destroy();
  }
}

/** Reads a backup's header, or throws a `Failure` that says what the file is instead. */
export async function openBackup(path: string, onProgress?: (bytes: number) => void): Promise<Backup> {
  const lines = linesOf(path, onProgress);
  const first = ((await lines.next()).value as string | undefined) ?? '';
  if (!first.startsWith('{"turnback":"backup"')) throw bad(path, 'is not a Turnback backup');
  const { format, at } = JSON.parse(first) as { format: number; at: string };
  if (format > FORMAT) {
    throw bad(
      path,
      `is in format version ${format}, newer than this Turnback's ${FORMAT}`,
      'Upgrade Turnback.',
    );
  }
  return { path, at, lines };
}

/** Restores into a database that has the schema and no streams. Resolves to the number of rows. */
export function restoreBackup(
  { path, at, lines }: Backup,
  db: Kysely<Tables>,
  home: string,
): Promise<number> {
  return db.transaction().execute(async (tx) => {
    await sql`lock table turnback.streams in exclusive mode`.execute(tx);
    if (await tx.selectFrom('turnback.streams').select('stream').limit(1).executeTakeFirst()) {
      throw new Failure('The target is not empty: its database already holds data. Nothing was restored.', {
        code: 'conflict',
        hint: 'Restore into a new TURNBACK_HOME, or name an empty database in TURNBACK_DATABASE_URL.',
      });
    }
    const tables = await tablesOf(tx);
    const loader = new Loader(tx, tables);
    const files = new Map<string, string>();
    let end;
    for await (const line of lines) {
      if (line.startsWith('[')) {
        if (loader.add(line.slice(1, -1))) await loader.flush();
        continue;
      }
      const mark = (line.endsWith('}') ? JSON.parse(line) : {}) as Mark;
      if ('file' in mark) files.set(mark.file, mark.text);
      if ('end' in mark) ({ end } = mark);
      if ('table' in mark) {
        if (!tables.has(mark.table))
          throw bad(path, `holds an unknown table, ${mark.table}`, 'Upgrade Turnback.');
        await loader.turnTo(mark.table);
      }
    }
    if (end?.rows !== loader.count) throw bad(path, 'is cut short or damaged');
    await loader.turnTo(undefined);
    for (const [name, value] of Object.entries(end.sequences)) {
      await sql`select setval(format('turnback.%I', ${name}::text)::regclass, ${value}::bigint)`.execute(tx);
    }
    await newEpoch(tx);
    writeHome(home, files);
    writePrivateFile(join(home, RESTORE_NOTE), at);
    return end.rows;
  });
}

/** Fills one table after another, with their triggers off: what those would write is in the backup too. */
class Loader {
  count = 0;
  private table: string | undefined;
  private rows: string[] = [];
  private bytes = 0;

  constructor(
    private readonly tx: Kysely<Tables>,
    private readonly tables: ReadonlyMap<string, string[]>,
  ) {}

  /** Returns whether it is time to flush. */
  add(row: string): boolean {
    this.count++;
    this.rows.push(row);
    return (this.bytes += row.length) >= INSERT_BYTES;
  }

  async flush(): Promise<void> {
    const { table, rows } = this;
    [this.rows, this.bytes] = [[], 0];
    if (!table || !rows.length) return;
    const given = JSON.parse(rows[0]!) as object;
    const columns = sql.join(
      this.tables
        .get(table)!
        .filter((name) => name in given)
        .map((name) => sql.id(name)),
    );
    await sql`
      insert into ${this.target} (${columns}) overriding system value
      select ${columns} from json_populate_recordset(null::${this.target}, ${`[${rows.join()}]`}::json)`.execute(
      this.tx,
    );
  }

  async turnTo(table: string | undefined): Promise<void> {
    await this.flush();
    if (this.table) await sql`alter table ${this.target} enable trigger user`.execute(this.tx);
    this.table = table;
    if (!table) return;
    await sql`alter table ${this.target} disable trigger user`.execute(this.tx);
    await sql`delete from ${this.target}`.execute(this.tx);
  }

  private get target() {
    return sql.id('turnback', this.table!);
  }
}

/** Writes only the files that a backup may hold. A different key that is already there is kept beside it. */
function writeHome(home: string, files: ReadonlyMap<string, string>): void {
  privateFolder(home);
  for (const [name, text] of files) {
    if (!HOME_FILES.includes(name) && !new RegExp(String.raw`^${MANIFESTS}/\w+\.json$`).test(name)) continue;
    const file = join(home, name);
    privateFolder(dirname(file));
    if ((readPrivateFile(file) ?? text) !== text) renameSync(file, `${file}.before-${Date.now()}`);
    writePrivateFile(file, `${text}\n`);
  }
}
