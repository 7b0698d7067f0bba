import { check } from '../support/faults/checker.js';
import { NGINX } from '../support/faults/nginx.js';
import { runFaults } from '../support/faults/run.js';
import { describeIf, hasPostgres } from '../support/index.js';

const seed = Number(process.env.SEED ?? 1);

describeIf(hasPostgres && NGINX, 'PostgreSQL or nginx')(`three nodes under faults, seed ${seed}`, () => {
  let records, verified;
  beforeAll(async () => ({ records, verified } = await runFaults({ seed, seconds: 0 })), 600_000);

  test('every answer fits one log, and every device ends on it', () => {
    expect(records.flatMap(check)).toEqual([]);
  });

  test('the run met every sort of answer', () => {
    const answers = records.flatMap(({ operations }) =>
      operations.map(({ type, answer }) => `${type} ${answer?.code}`),
    );
    expect(answers).toEqual(
      expect.arrayContaining(['swap conflict', 'swap undefined', 'redo nothing_to_redo']),
    );
    const outcomes = records.flatMap(({ log }) => log.map(({ outcome }) => outcome));
    expect(outcomes).toEqual(expect.arrayContaining(['applied', 'failed']));
  });

  test('the export verifies', () => {
    expect(verified).toMatchObject({ code: 0 });
  });

  describe('the checker catches a planted', () => {
    const faultsWith = (change) => check({ ...records[0], ...change(records[0]) }).join('\n');
    const afterAll = (more) => ({
      id: 'planted',
      process: 'planted',
      invoked: 1e15,
      answered: 2e15,
      ...more,
    });

    test('lost write', () => {
      expect(faultsWith(({ log }) => ({ log: log.slice(0, -50) }))).toContain('lost write');
    });

    test('double apply', () => {
      const twice = ({ log }) => ({ log: [...log, { ...log.at(-9), seq: log.length + 1 }] });
      expect(faultsWith(twice)).toContain('double apply');
    });

    test('stale read', () => {
      const late = ({ operations, start }) => ({
        operations: [...operations, afterAll({ type: 'read', answer: start })],
      });
      expect(faultsWith(late)).toMatch(/^stale read: planted[^\n]*$/);
    });

    test('refusal from a stale cache', () => {
      const late = ({ operations, devices: [{ state }] }) => {
        const swap = {
          type: 'swap',
          args: { key: 'a', expected: state.items.a.v },
          answer: { code: 'conflict' },
        };
        return { operations: [...operations, afterAll(swap)] };
      };
      expect(faultsWith(late)).toMatch(/^stale refusal[^\n]*planted$/);
    });

    test('swap of one sender’s commands', () => {
      expect(faultsWith(({ operations }) => ({ operations: operations.toReversed() }))).toContain(
        'earlier command',
      );
    });
  });
});
