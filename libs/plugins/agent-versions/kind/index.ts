import compare from 'semver/functions/compare.js';
import { collection, defineKind, refuse, type Action } from 'turnback/engine';
import { erasable, required } from 'turnback/protocol/erasable';
import type { Args } from './args.js';
import type { Agent, Head, Release } from './records.js';

export * from './records.js';
export * from './versions.js';

const save: Action<Agent, Args<'agent.save'>> = {
  run({ head, counters }, { tree, description, files }) {
    if (head.current?.tree === tree) return { label: description, changes: [] };
    const version = (counters.versions?.last ?? 0) + 1;
    return {
      label: description,
      changes: [
        { put: 'head', id: 'current', record: { version, tree } },
        { put: 'counters', id: 'versions', record: { last: version }, permanent: true },
      ],
      // Before the first version there is nothing to go back to.
      undoable: head.current !== undefined,
      blobs: [tree],
      data: files && { files },
    };
  },
};

const release: Action<Agent, Args<'agent.release'>> = {
  undoable: false,
  run({ head: { current }, releases }, { semver }, { now, actor }) {
    if (!current) return refuse('conflict', 'There is no version to release yet');
    const latest = Object.keys(releases).sort(compare).at(-1);
    if (latest && compare(semver, latest) <= 0) {
      return refuse('conflict', `${semver} is not higher than the latest release, ${latest}`);
    }
    return {
      label: `Released v${current.version} as ${semver}`,
      changes: [{ put: 'releases', id: semver, record: { ...current, at: now, by: actor } }],
      blobs: [current.tree],
    };
  },
};

/** The versions of an agent's definition. Files are blobs; the state only says which tree is in effect. */
export const agent = defineKind({
  name: 'agent',
  collections: {
    head: collection<Head>(),
    counters: collection<Agent['counters']>(),
    releases: collection<Release>({ users: ['by'] }),
  },
  history: { scope: 'stream', depth: Infinity, conflict: 'refuse' },
  rules: { head: erasable([], required), counters: erasable([], required), releases: erasable(['by']) },
  actions: { 'agent.save': save, 'agent.release': release },
});
