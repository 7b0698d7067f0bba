// For `node --import`: at the FAULT_AT-th change to the disk, the process is killed, or with FAULT=full the
// change fails as on a full disk. The fault is announced on stderr, so a test knows when it has run out of steps.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

let left = Number(process.env.FAULT_AT);
const changes = [
  'appendFileSync',
  'fchmodSync',
  'renameSync',
  'rmSync',
  'rmdirSync',
  'symlinkSync',
  'unlinkSync',
  'writeFileSync',
];

for (const name of changes) {
  const change = fs[name];
  fs[name] = (...args) => {
    if (String(args[0]).includes('/lock/') || --left !== 0) return change(...args);
    fs.writeSync(2, `fault at ${name}\n`);
    if (process.env.FAULT !== 'full') process.kill(process.pid, 'SIGKILL');
    throw Object.assign(new Error('ENOSPC: no space left on device'), { code: 'ENOSPC', syscall: name });
  };
}
syncBuiltinESMExports();
