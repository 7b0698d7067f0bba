import { z } from 'zod';
import { collection, defineKind, refuse } from 'turnback/engine';

const id = z.string();
const changing = (change) => ({ label: 'Changed', changes: [change] });
const misbehave = {
  throws: () => {
    throw new Error('out of luck');
  },
  mutates: (state) => void (state.cards.a.title = 'scribbled'),
  sorts: (_state, { index }) => index('lanes', 'todo').reverse(),
  freezes: (state) => Object.freeze(state.cards),
  strays: () => ({ label: 'Strayed', changes: [{ put: 'members', id: 'eve', record: { role: 'owner' } }] }),
  waits: async () => Promise.reject(new Error('later')),
  miscounts: ({ cards }) => changing({ update: 'cards', id: 'a', fields: { votes: cards.a.votes + 1 } }),
  collects: () => changing({ put: 'cards', id: 'z', record: { tags: [new Set(['a'])] } }),
  misspells: () => changing({ delete: 'cards', id: 'a' }),
  spreads: (state) => void ({ ...state }.cards.a.title = 'scribbled'),
  mumbles: () => refuse('No way'),
};

/** A user's kind, in plain JavaScript. */
export const board = defineKind({
  name: 'board',
  collections: { cards: collection() },
  indexes: { lanes: { of: 'cards', group: (card) => card.lane } },
  actions: {
    'card.add': {
      args: z.object({ id, title: z.string(), lane: z.string().default('todo') }),
      run: (_, { id, ...record }) => ({
        label: `Added ${record.title}`,
        changes: [{ put: 'cards', id, record }],
      }),
    },
    'card.rename': {
      args: z.object({ id, title: z.string() }),
      run: (_, { id, title }) => ({
        label: 'Renamed',
        changes: [{ update: 'cards', id, fields: { title } }],
      }),
    },
    misbehave: {
      args: z.object({ how: z.string() }),
      run: (state, { how }, context) => misbehave[how](state, context),
    },
    misparse: { args: { '~standard': { validate: misbehave.throws } }, run: () => [] },
  },
});
