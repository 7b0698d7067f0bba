import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { daemonStatus } from '#local/daemon';
import { Failure } from '#local/failure';
import { homePath, privateFolder } from '#local/home';
import { result } from '../terminal/output.js';
import { progress } from '../terminal/progress.js';
import { count } from '../terminal/text.js';

export function define(command: Command): void {
  command.argument('<file>', 'from `turnback backup`').action(restore);
}

async function restore(file: string): Promise<void> {
  const size = statSync(file, { throwIfNoEntry: false })?.size;
  if (size === undefined) throw new Failure(`There is no file ${file}.`, { code: 'not_found' });
  const home = homePath();
  if (await daemonStatus(home, 'server')) {
    throw new Failure(`The target is not empty: a server is running on ${home}. Nothing was restored.`, {
      code: 'conflict',
      hint: 'Restore into a new TURNBACK_HOME, before a server starts on it.',
    });
  }
  const [{ openBackup, restoreBackup }, { Log }, { openDatabase }] = await Promise.all([
    import('#audit/restore'),
    import('#log'),
    import('#log/database/open'),
  ]);
  const bar = progress('Restoring');
  const backup = await openBackup(file, (bytes) => bar.update(bytes, size));
  const url = process.env.TURNBACK_DATABASE_URL?.trim();
  const database = await openDatabase({ url, folder: join(privateFolder(home), 'database') });
  try {
    const rows = await restoreBackup(backup, (await Log.open(database.pool)).db, home).finally(() =>
      bar.end(),
    );
    result(
      { file, at: backup.at, rows },
      () => `Restored ${count(rows, 'row')}, as of ${backup.at}. Start the server now.`,
    );
  } finally {
    await database.close();
  }
}
