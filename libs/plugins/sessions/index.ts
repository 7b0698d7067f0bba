import type { Plugin } from 'turnback/plugin';
import { withArgs } from 'turnback/protocol/checks';
import { spaceArgs } from './kind/args.js';
import { space as kind } from './kind/index.js';
import { MESSAGES, messageIndex, migrations } from './server/messages.js';
import { SessionsModule } from './server/sessions.module.js';

/** The session list. Each user gets a space of their own, their home. */
export const sessions: Plugin = {
  name: 'sessions',
  kinds: [withArgs(kind, spaceArgs)],
  tools: async () => (await import('./mcp/index.js')).sessionListTools,
  module: SessionsModule,
  migrations,
  projections: { [MESSAGES]: messageIndex },
  homeKind: kind.name,
};
