import { z } from 'zod';
import { byRecord, collection, defineKind, patched, refuse } from '#engine';
import { text, withArgs } from '#protocol/checks';

const id = z.string();
const title = z.string();
const titleOf = (tasks, id) => tasks[id].title;
const noTask = (id) => refuse('not_found', `There is no task “${id}”`);

const setFlag = (verb, fields) => ({
  args: z.object({ ids: z.array(id) }),
  run({ tasks }, { ids }) {
    const missing = ids.find((id) => !tasks[id]);
    if (missing) return noTask(missing);
    const changes = [...new Set(ids)].map((id) => ({ update: 'tasks', id, fields }));
    return { label: `${verb} ${ids.map((id) => `“${tasks[id].title}”`).join()}`, changes };
  },
});

/** The kind that the core's tests use, so that they need no plug-in. `items` holds any records. */
export const tasks = defineKind({
  name: 'tasks',
  collections: { tasks: collection(), items: collection() },
  history: { conflict: 'skip', revert: 'editor' },
  rules: {
    tasks: ({ after }) => (after?.archived && after.running ? 'An archived task cannot run' : undefined),
  },
  actions: {
    'task.create': {
      args: z.object({ id, title }),
      undoable: false,
      run: (_, { id, title }) => ({
        label: `Created “${String(title)}”`,
        changes: [{ put: 'tasks', id, record: { title, archived: false, bookmarked: false } }],
      }),
    },
    'task.rename': {
      args: z.object({ id, title }),
      run: ({ tasks }, { id, title }) =>
        tasks[id]
          ? {
              label: `Renamed “${titleOf(tasks, id)}” to “${String(title)}”`,
              changes: [{ update: 'tasks', id, fields: { title } }],
            }
          : noTask(id),
    },
    'task.archive': setFlag('Archived', { archived: true }),
    'task.unarchive': setFlag('Unarchived', { archived: false }),
    'task.bookmark': setFlag('Bookmarked', { bookmarked: true }),
    'task.pin': setFlag('Pinned', { pinned: true }),
    'task.start': { ...setFlag('Started', { running: true }), undoable: false },
    'task.stop': { ...setFlag('Stopped', { running: false }), undoable: false },
    'task.message': {
      args: z.object({ id, text: z.string() }),
      undoable: false,
      run: (_, { text }) => ({ label: 'Sent a message', changes: [], always: true, data: { text } }),
    },
    'items.write': {
      args: z.looseObject({ label: z.string(), writes: z.array(z.any()) }),
      run: ({ items }, { writes, ...details }) => ({
        ...details,
        changes: byRecord(writes).map((ops) => {
          const record = patched(items[ops.id], ops);
          return record ? { put: 'items', id: ops.id, record } : { remove: 'items', id: ops.id };
        }),
      }),
    },
  },
});

/** As the server has it: with a check that a client can't predict. */
export const servedTasks = withArgs(tasks, { 'task.rename': z.object({ id, title: text() }) });
