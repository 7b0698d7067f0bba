import { createHash } from 'node:crypto';
import { readFileSync, readdirSync } from 'node:fs';
import react from '@vitejs/plugin-react';
import { defaultClientConditions, defineConfig } from 'vite';

const here = import.meta.dirname;

/** Emits the service worker with the list of this build's files, so that every screen opens offline. */
const serviceWorker = {
  name: 'service-worker',
  enforce: 'post',
  generateBundle(_options, bundle) {
    const built = Object.keys(bundle).filter((file) => file !== 'index.html');
    const files = ['./', ...readdirSync(`${here}/public`), ...built];
    const version = createHash('sha256')
      .update(`${files.join()}${bundle['index.html'].source}`)
      .digest('hex');
    const source = `const BUILD = ${JSON.stringify({ version, files })};\n${readFileSync(`${here}/service-worker.js`, 'utf8')}`;
    this.emitFile({ type: 'asset', fileName: 'service-worker.js', source });
  },
};

export default defineConfig({
  root: here,
  base: './',
  plugins: [react(), serviceWorker],
  resolve: { conditions: ['source', ...defaultClientConditions] },
  build: {
    outDir: '../../dist/web',
    emptyOutDir: true,
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
  },
});
