/**
 * A studio session: a list of image iterations, the one that is current, and the parameters of the next.
 *
 * A rollback only moves the head, so it loses nothing, and the next iteration still goes at the end. The
 * rules keep the list without holes when an entry below the top is undone or reverted.
 */
import { collection, defineKind, refuse, type Action, type Fact, type Rule } from 'turnback/engine';
import { erasable } from 'turnback/protocol/erasable';
import type { Args } from './args.js';
import {
  PARAMETER_NAMES,
  headOf,
  parametersOf,
  showParameter,
  type Head,
  type Iteration,
  type Studio,
  type StudioSummary,
} from './records.js';

export * from './records.js';

const generate: Action<Studio, Args<'generate'>> = {
  run(state, { prompt, parameters, image = null, service, ignoredParameters }, { now }) {
    const index = headOf(state).count;
    const record = {
      prompt,
      parameters: parametersOf(state, parameters),
      image,
      timestamp: now,
      service,
      ignoredParameters,
    };
    return {
      label: `Generated image with prompt '${prompt}'`,
      changes: [
        { put: 'iterations', id: String(index), record },
        { put: 'head', id: 'current', record: { index, count: index + 1 } },
      ],
      blobs: image ? [image.blob] : [],
    };
  },
};

const changeParameters: Action<Studio, Args<'parameter_change'>> = {
  run(state, { parameters }) {
    const [before, after] = [parametersOf(state), parametersOf(state, parameters)];
    const changed = PARAMETER_NAMES.filter((name) => before[name] !== after[name]);
    const phrases = changed.map(
      (name) => `${name} from ${showParameter(name, before[name])} to ${showParameter(name, after[name])}`,
    );
    return {
      label: `Changed ${phrases.join(', ')}`,
      changes: changed.map((name) => ({ put: 'parameters', id: name, record: { value: after[name] } })),
    };
  },
};

const rollback: Action<Studio, Args<'rollback'>> = {
  run(state, { iterationIndex: index }) {
    if (!state.iterations[index]) return refuse('not_found', `There is no iteration ${index}`);
    return {
      label: `Rolled back to iteration ${index}`,
      changes: [{ update: 'head', id: 'current', fields: { index } }],
    };
  },
};

const headRule: Rule<Studio, Head> = ({ before, state, erasing }) => {
  const { index, count } = headOf(state);
  const endsThere = !state.iterations[count] && (count === 0 || state.iterations[count - 1]);
  // Checking the end of the list is enough only if the count changes by one at most. An erasure checks each entry.
  const byOne = erasing || Math.abs(count - (before?.count ?? 0)) <= 1;
  return endsThere && byOne && index < count ? undefined : 'The head must agree with the list of iterations';
};

const iterationRule: Rule<Studio, Iteration> = ({ id, after, state }) =>
  Number(id) < headOf(state).count === (after !== undefined)
    ? undefined
    : 'Iterations come and go only at the end of the list';

export const studio = defineKind({
  name: 'studio',
  collections: {
    head: collection<Head>(),
    iterations: collection<Iteration>({ personal: ['prompt', 'image'] }),
    parameters: collection<Studio['parameters']>(),
  },
  history: { scope: 'stream', depth: 50, conflict: 'skip' },
  rules: {
    head: erasable([], headRule),
    iterations: erasable(['prompt', 'service', 'image?'], iterationRule),
    parameters: erasable([]),
  },
  summary(state): StudioSummary {
    const head = headOf(state);
    return { ...head, current: state.iterations[head.index] ?? null, parameters: parametersOf(state) };
  },
  actions: { generate, parameter_change: changeParameters, rollback },
});

/** The iteration that an event added, with its index. */
export function iterationIn({ writes }: Fact): (Iteration & { index: number }) | undefined {
  const write = writes.find(({ op, path }) => op === 'add' && path.startsWith('/iterations/'));
  return write && { index: Number(write.path.slice('/iterations/'.length)), ...(write.value as Iteration) };
}
