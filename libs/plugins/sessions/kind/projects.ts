import { refuse, type Change } from 'turnback/engine';
import type { Args } from './args.js';
import type { Space, SpaceAction } from './records.js';
import { noProject } from './rows.js';

const create: SpaceAction<Args<'project.create'>> = {
  undoable: false,
  run: ({ projects }, { id, name }) =>
    projects[id]
      ? refuse('conflict', `There is already a project “${id}”`)
      : { label: `Created the project ${name}`, changes: [{ put: 'projects', id, record: { name } }] },
};

const rename: SpaceAction<Args<'project.rename'>> = {
  run({ projects }, { id, name }) {
    const project = projects[id];
    if (!project) return noProject(id);
    return {
      label: `Renamed the project ${project.name} to ${name}`,
      changes: [{ update: 'projects', id, fields: { name } }],
    };
  },
};

const remove: SpaceAction<Args<'project.delete'>> = {
  undoable: false,
  run({ projects }, { id }, { index }) {
    const project = projects[id];
    if (!project) return noProject(id);
    const released = index('rows', id).map((row): Change<Space> => ({
      update: 'sessions',
      id: row.id,
      fields: { projectId: null },
    }));
    return {
      label: `Deleted the project ${project.name}`,
      changes: [{ remove: 'projects', id }, ...released],
    };
  },
};

export const projectActions = {
  'project.create': create,
  'project.rename': rename,
  'project.delete': remove,
};
