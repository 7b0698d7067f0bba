/**
 * Joins the built modules of `turnback undo` and `redo` into one file, in place. Node takes about a
 * millisecond to load each module, and these three dozen would be half of the command's time.
 */
import { resolve } from 'node:path';
import { build } from 'rolldown';

const ENTRY = resolve('dist/apps/cli/src/agent/move.js');
// There must be only one of each: `Failure` is told by its class, and the terminal's modules hold state.
const SHARED = /^#local\/failure$|[\\/]local[\\/]src[\\/]failure\.js$|[\\/]terminal[\\/]/;

await build({
  input: ENTRY,
  platform: 'node',
  output: { file: ENTRY, format: 'esm' },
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
