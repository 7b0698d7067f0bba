/** Runs tasks one at a time, in order, whether or not they fail. `p-limit` would add more to the bundle. */
export class Serial {
  /** The result of the latest task. */
  last: Promise<unknown> = Promise.resolve();

  add<T>(task: () => Promise<T>): Promise<T> {
    return (this.last = this.last.then(task, task));
  }
}
