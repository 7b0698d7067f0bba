/** Runs the areas named, or all of them, each in a process of its own. */
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';

const areas = readdirSync(import.meta.dirname)
  .filter((file) => file.endsWith('.ts') && file !== 'run.ts')
  .map((file) => file.slice(0, -3));
const asked = process.argv.slice(2).filter((arg) => arg !== 'quick');
const quick = process.argv.includes('quick');

const unknown = asked.filter((area) => !areas.includes(area));
if (unknown.length > 0) {
  console.error(`No benchmark is named ${unknown.join(' or ')}. There are: ${areas.join(', ')}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
if (quick) console.log('A quick run shows that the benchmarks work. Its figures mean nothing.');
for (const area of asked.length > 0 ? asked : areas) {
  console.log(`\n## ${area}`);
  const { status } = spawnSync(
    process.execPath,
    [...process.execArgv, join(import.meta.dirname, 'harness/area.ts'), area],
    {
      stdio: 'inherit',
      env: { ...process.env, BENCH_QUICK: quick ? '1' : '' },
    },
  );
  if (status !== 0) process.exitCode = 1;
}
