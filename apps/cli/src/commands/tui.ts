import type { Command } from 'commander';
import { Failure, usageFailure } from '#local/failure';
import { openSite, withName } from '../agent/site.js';

export function define(command: Command): void {
  withName(command).action(async (name: string) => {
    if (!process.stdin.isTTY || !process.stdout.isTTY) {
      throw usageFailure(
        'tui needs a terminal.',
        `In a script, use \`turnback log ${name}\` and \`turnback undo ${name}\`.`,
      );
    }
    const site = await openSite();
    // Ink and React read these as they load. Under CI, Ink would draw only its last frame.
    Object.assign(
      process.env,
      { NODE_ENV: 'production', CI: 'false' },
      process.env.NO_COLOR && { FORCE_COLOR: '0' },
    );
    // Installed in an app, we get that app's React.
    const { version } = await import('react');
    if (parseInt(version) < 19) {
      throw new Failure(`tui needs React 19, and this project has ${version}.`, {
        hint: 'Install turnback globally, and run that.',
      });
    }
    const { showTui } = await import('../tui/app.js');
    await showTui(site, name);
  });
}
