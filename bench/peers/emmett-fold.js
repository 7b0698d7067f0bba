/** Folds one Emmett stream from PostgreSQL and prints its length. It reads in pages, to keep its heap small. */
import { getPostgreSQLEventStore } from '@event-driven-io/emmett-postgresql';

const [url, stream] = process.argv.slice(2);
const PAGE = 5000n;
const store = getPostgreSQLEventStore(url, { schema: { autoMigration: 'None' } });
const sessions = {};
let read = 0n;
for (let before = -1n; read > before;) {
  before = read;
  await store.aggregateStream(stream, {
    read: { from: read + 1n, to: read + PAGE },
    initialState: () => sessions,
    evolve(state, { data }) {
      read++;
      state[data.id] = { ...state[data.id], ...data.set };
      return state;
    },
  });
}
await store.close();
console.log(`${read}`);
