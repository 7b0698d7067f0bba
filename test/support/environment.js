import { TestEnvironment } from 'jest-environment-node';

/** Ends what a test file started through `atEnd`, after the file's own `afterAll` hooks. */
export default class Environment extends TestEnvironment {
  async teardown() {
    await this.global.turnbackCleanUp?.();
    await super.teardown();
  }
}
