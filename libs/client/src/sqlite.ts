import type { Storage } from './storage.js';

/** The part of expo-sqlite's `SQLiteDatabase` that the storage uses. */
export interface SqliteDatabase {
  execAsync(sql: string): Promise<unknown>;
  runAsync(sql: string, params: string[]): Promise<unknown>;
  getAllAsync<Row>(sql: string, params: string[]): Promise<Row[]>;
}

/**
 * The trigger lets one statement both set and remove keys. A statement is atomic by itself, whereas expo-sqlite's
 * transactions take in whatever else runs on the connection meanwhile, and its exclusive ones are missing on the web.
 */
const SCHEMA =
  'CREATE TABLE IF NOT EXISTS turnback(key TEXT PRIMARY KEY, value TEXT);' +
  'CREATE TRIGGER IF NOT EXISTS turnback_remove AFTER INSERT ON turnback WHEN new.value IS NULL ' +
  'BEGIN DELETE FROM turnback WHERE key = new.key; END';
const WRITE = 'REPLACE INTO turnback SELECT key, value FROM json_each(?)';
/** 1114111 is the last code point. */
const READ = 'SELECT key, value FROM turnback WHERE key BETWEEN ? AND ? || char(1114111)';

/** Storage in the table `turnback` of an expo-sqlite database, which may still be opening. */
export function sqliteStorage(database: SqliteDatabase | Promise<SqliteDatabase>): Storage {
  let hasTable = false;
  const open = async () => {
    const db = await database;
    if (!hasTable) await db.execAsync(SCHEMA);
    hasTable = true;
    return db;
  };
  return {
    async read(prefix) {
      const rows = await (await open()).getAllAsync<{ key: string; value: string }>(READ, [prefix, prefix]);
      return rows.map(({ key, value }) => [key, value]);
    },
    async write(changes) {
      const json = JSON.stringify(Object.fromEntries(changes), (_key, value: unknown) => value ?? null);
      await (await open()).runAsync(WRITE, [json]);
    },
  };
}
