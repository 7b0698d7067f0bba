import { TestEnvironment } from 'jest-environment-node';

/** Ends what a test file started through `atEnd`, after the file's own `afterAll` hooks. */
export default class Environment extends TestEnvironment {
  async handleTestEvent({ name }) {
    if (name === 'run_finish') await this.global.turnbackCleanUp?.();
  }
}
