import { check } from '../support/faults/checker.js';
import { NGINX } from '../support/faults/nginx.js';
import { runFaults } from '../support/faults/run.js';
import { describeIf, hasPostgres } from '../support/index.js';

const seed = Number(process.env.SEED ?? Date.now() % 1_000_000);
const seconds = Number(process.env.FAULT_SECONDS ?? 600);

describeIf(hasPostgres && NGINX, 'PostgreSQL or nginx')(`three nodes under faults, seed ${seed}`, () => {
  test(
    `${seconds} seconds lose nothing`,
    async () => {
      const { records, verified } = await runFaults({ seed, seconds });
      expect(records.flatMap(check)).toEqual([]);
      expect(verified).toMatchObject({ code: 0 });
    },
    (seconds + 600) * 1000,
  );
});
