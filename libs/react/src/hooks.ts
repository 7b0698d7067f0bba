import { useCallback, useMemo, useRef, useSyncExternalStore } from 'react';
import type { Observable } from 'rxjs';
import type {
  Client,
  HistoryView,
  LiveQuery,
  Moved,
  Pending,
  Query,
  Status,
  Stream,
  StreamStatus,
} from '#client';
import type { Direction, Fact, JsonObject, Kind, RecordOf, StateOf } from '#engine';

/** Whether two lists or objects hold the same things. It is how selections are compared by default. */
export function shallowEqual(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((it, i) => Object.is(it, b[i]));
  if (!isPlain(a) || !isPlain(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => key in b && Object.is(a[key], b[key]));
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function useSubscribe(changes: Observable<unknown>): (notify: () => void) => () => void {
  return useCallback(
    (notify) => {
      const subscription = changes.subscribe(notify);
      return () => subscription.unsubscribe();
    },
    [changes],
  );
}

function useValue<T>(changes: Observable<unknown>, read: () => T): T {
  return useSyncExternalStore(useSubscribe(changes), read, read);
}

/**
 * A stream's state, or the part that `select` picks; `undefined` until it is loaded. The component
 * re-renders only when that part differs by `isEqual`.
 */
export function useStream<K extends Kind, T = StateOf<K>>(
  stream: Stream<K>,
  select?: (state: StateOf<K>) => T,
  isEqual: (a: T, b: T) => boolean = shallowEqual,
): T | undefined {
  const last = useRef<T | undefined>(undefined);
  const read = useMemo(() => {
    let seen: StateOf<K> | undefined;
    let selected: T | undefined;
    return () => {
      const { state } = stream;
      if (state === seen) return selected;
      const next = state && (select ? select(state) : (state as T));
      const same = next !== undefined && last.current !== undefined && isEqual(last.current, next);
      seen = state;
      return (selected = same ? last.current : (last.current = next));
    };
  }, [stream, select, isEqual]);
  return useValue(stream.changes$, read);
}

/** What `useQuery` gives. It is the same object until one of these changes. */
export type QueryResult<R> = Pick<LiveQuery<R>, 'rows' | 'more' | 'loaded' | 'error'>;

/** Keeps a query open while the component is mounted. Raising its `limit` keeps the rows that are there. */
export function useQuery<K extends Kind, const Q extends Query>(
  stream: Stream<K>,
  query: Q,
): QueryResult<RecordOf<K, Q>> {
  // A query is written in place, so it is a new object in each render.
  const json = JSON.stringify(query);
  const [subscribe, read] = useMemo(() => {
    const open = () => stream.query(JSON.parse(json) as Q);
    // React may discard a render, so this one only reads. A query that is closed in its own tick is never sent.
    const reader = open();
    reader.close();
    let last: QueryResult<RecordOf<K, Q>>;
    return [
      (notify: () => void) => {
        const [opened, subscription] = [open(), stream.changes$.subscribe(notify)];
        subscription.add(() => opened.close());
        return () => subscription.unsubscribe();
      },
      () => {
        const { rows, more, loaded, error } = reader;
        const next = { rows, more, loaded, error };
        return shallowEqual(last, next) ? last : (last = next);
      },
    ];
  }, [stream, json]);
  return useSyncExternalStore(subscribe, read, read);
}

/**
 * The caller's history: the counts, the next entry each way, and the entries. Here and below, `scope` is the
 * args that the kind's scope function reads.
 */
export function useHistory<K extends Kind>(stream: Stream<K>, scope?: JsonObject): HistoryView {
  return useValue(stream.changes$, () => stream.historyOf(scope));
}

/** The events of the pending commands, for what is in the log and not in the state, such as messages. */
export function usePredicted<K extends Kind>(stream: Stream<K>): readonly Fact[] {
  return useValue(stream.changes$, () => stream.predicted);
}

export function useCanUndo<K extends Kind>(stream: Stream<K>, scope?: JsonObject): boolean {
  return useValue(stream.changes$, () => stream.historyOf(scope).undo > 0);
}

export function useCanRedo<K extends Kind>(stream: Stream<K>, scope?: JsonObject): boolean {
  return useValue(stream.changes$, () => stream.historyOf(scope).redo > 0);
}

/** Takes an entry's name. Anything else, such as a click event, means the top entry. */
export type Move = (entry?: unknown) => Pending<Moved>;

function useMove<K extends Kind>(stream: Stream<K>, direction: Direction, scope: JsonObject = {}): Move {
  // A scope is written in place, so it is a new object in each render.
  const json = JSON.stringify(scope);
  return useCallback(
    (entry) =>
      stream[direction]({
        ...(JSON.parse(json) as JsonObject),
        entry: typeof entry === 'string' ? entry : undefined,
      }),
    [stream, direction, json],
  );
}

/** A stable function that undoes. It can be an `onClick` as it is. */
export function useUndo<K extends Kind>(stream: Stream<K>, scope?: JsonObject): Move {
  return useMove(stream, 'undo', scope);
}

/** A stable function that redoes. It can be an `onClick` as it is. */
export function useRedo<K extends Kind>(stream: Stream<K>, scope?: JsonObject): Move {
  return useMove(stream, 'redo', scope);
}

/** The status of a client, or of one stream. */
export function useStatus(client: Client): Status;
export function useStatus<K extends Kind>(stream: Stream<K>): StreamStatus;
export function useStatus(source: Client | Stream): Status | StreamStatus {
  return useValue(source.status$, () => source.status);
}
