/** The state as actions and rules get it. It is apart from `Model`, so that a client without a kind leaves it out. */
import type { RawState } from './event.js';
import { deepFreeze } from './json.js';
import type { Model } from './model.js';

type Records = RawState[string];

const NO_RECORDS = /* @__PURE__ */ Object.freeze(/* @__PURE__ */ Object.create(null) as Records);

function readOnly(): never {
  throw new TypeError('the state is read-only; return changes instead');
}
export const READ_ONLY = {
  set: readOnly,
  deleteProperty: readOnly,
  defineProperty: readOnly,
  // `Object.freeze` starts with this, which would leave the collection unable to take a new record.
  preventExtensions: readOnly,
};

const views = new WeakMap<Model, RawState>();

/** A model's state, which throws on a write and shows a missing collection as empty; or a read filter's view of it. */
export function stateViewOf(model: Model | { readonly view: RawState }): RawState {
  if ('view' in model) return model.view;
  if (views.has(model)) return views.get(model)!;
  const frozen: ProxyHandler<Records> = {
    ...READ_ONLY,
    get: (records, id) => deepFreeze(records[id as string]),
  };
  const view: RawState = new Proxy(Object.create(null) as RawState, {
    ...READ_ONLY,
    get: (_, name) => new Proxy(model.state[name as string] ?? NO_RECORDS, frozen),
    has: (_, name) => name in model.state,
    ownKeys: () => Object.keys(model.state),
    getOwnPropertyDescriptor: (_, name) =>
      name in model.state ? { value: view[name as string], enumerable: true, configurable: true } : undefined,
  });
  views.set(model, view);
  return view;
}
