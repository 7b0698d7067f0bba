/**
 * Joins the built modules of `turnback undo` and `redo` into one file, in place, and so those of a hook.
 * Node takes about a millisecond to load each module, which would be half of these commands' time.
 */
import { resolve } from 'node:path';
import { build } from 'rolldown';

const ENTRIES = ['agent/move.js', 'commands/hook.js'].map((file) => resolve('dist/apps/cli/src', file));
// There must be only one of each: `Failure` is told by its class, and the terminal's modules hold state.
const SHARED = /^#local\/failure$|[\\/]local[\\/]src[\\/]failure\.js$|[\\/]terminal[\\/]/;

for (const entry of ENTRIES) {
  await build({
    input: entry,
    platform: 'node',
    output: { file: entry, format: 'esm' },
    plugins: [
      {
        name: 'keep-shared-and-lazy-modules-apart',
        resolveId(source, importer, { kind }) {
          const id = source.startsWith('.') ? resolve(importer, '..', source) : source;
          const apart = kind === 'dynamic-import' || SHARED.test(id);
          return apart ? { id, external: 'relative' } : null;
        },
      },
    ],
  });
}
