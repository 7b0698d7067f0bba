import { collection, defineKind } from 'turnback/engine';
import { z } from 'zod';

export const TEAM_BOARD = 'board:team';
export const LANES = ['To do', 'Doing', 'Done'] as const;

export type Card = { title: string; lane: (typeof LANES)[number]; addedAt: string };

const id = z.string();
const lane = z.enum(LANES);

export const board = defineKind({
  name: 'board',
  collections: { cards: collection<Card>() },
  actions: (action) => ({
    'card.add': action({
      args: z.object({ title: z.string().trim().min(1).max(200), lane: lane.default('To do') }),
      run: (_, { title, lane }, { commandId, now }) => ({
        label: `Added “${title}”`,
        changes: [{ put: 'cards', id: commandId, record: { title, lane, addedAt: now } }],
      }),
    }),
    'card.move': action({
      args: z.object({ id, lane }),
      run: ({ cards }, { id, lane }) => ({
        label: `Moved “${cards[id]?.title}” to ${lane}`,
        changes: [{ update: 'cards', id, fields: { lane } }],
      }),
    }),
    'lane.clear': action({
      args: z.object({ lane }),
      run: ({ cards }, { lane }) => ({
        label: `Cleared ${lane}`,
        changes: Object.keys(cards)
          .filter((id) => cards[id].lane === lane)
          .map((id) => ({ remove: 'cards', id })),
      }),
    }),
  }),
});
