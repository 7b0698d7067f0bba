/** Runs one area's default export, then ends whatever it started. */
import { cleanUp } from '../../test/support/scratch.js';

process.on('SIGINT', () => void cleanUp().then(() => process.exit(130)));
try {
  await (await import(`../${process.argv[2]}.ts`)).default();
} catch (error) {
  console.error(error);
  process.exitCode = 1;
}
await cleanUp();
process.exit();
