/** Runs the tasks that share a key one at a time, in the order given. Tasks with different keys run together. */
export class KeyedQueue {
  /** The last task of each key that has any. */
  private readonly last = new Map<string, Promise<unknown>>();

  run<T>(key: string, task: () => Promise<T>): Promise<T> {
    const result = (this.last.get(key) ?? Promise.resolve()).then(task, task).finally(() => {
      if (this.last.get(key) === result) this.last.delete(key);
    });
    this.last.set(key, result);
    return result;
  }

  /** Resolves once the tasks given so far have settled. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.last.values());
  }
}
