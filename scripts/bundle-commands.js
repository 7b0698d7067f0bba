/**
 * Replaces `dist/apps/cli` with a bundle of the whole program: every command, the server, and the packages that they
 * use. Loading their modules one by one would be most of each start. The bundle is CommonJS, which Node loads faster,
 * and is split wherever the source has an `import()`, so a command loads little that it doesn't run.
 *
 * The rest of `dist` stays as the compiler wrote it, for apps, plug-ins and worker threads.
 */
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { rolldown } from 'rolldown';
import { writeLicenses } from './licenses.js';

const DIST = resolve('dist');
const FOLDER = resolve('dist/apps/cli');
const OUT = resolve(FOLDER, 'src');

/** Loaded from where they are installed, if they are: they have files beside their own, or are large and seldom used. */
const PACKAGES_LEFT_OUT = /^(@electric-sql\/pglite|@aws-sdk\/|pg-native|bufferutil|utf-8-validate)/;
/** Nest tries these, and does without. An app's own copy would belong to another Nest than the bundle's. */
const NEST_EXTRAS =
  /^(@nestjs\/(microservices|platform-express|platform-socket\.io)|@fastify\/(view|multipart)|class-(validator|transformer))(\/|$)/;
/** Ink has a top-level `await`, which CommonJS can't hold. */
const TERMINAL_VIEW = resolve('dist/libs/plugins/agent-versions/cli/commands/tui.js');

/** Small modules that most commands use. They are one file, since each file costs half a millisecond. */
const COMMON =
  /libs.(local.src.(connect|daemon|daemon-files|failure|home|http|link|lock)|cli-kit.src.(arguments|confirm|output|progress|text))\.js$/;

/** The same for the workspace's commands, in two files, since the host and the server need only the first. */
const WORKSPACE_BASE = /workspace.(kind.(cards|describe|ids|live|records)|host.(ask|storage.config))\.js$/;
const WORKSPACE_CLI = /workspace.cli.(changes|current-workspace)\.js$/;

/** Their builds for Node can't be bundled, or only whole. */
const AS_MODULES = {
  'jsonc-parser': resolve('node_modules/jsonc-parser/lib/esm/main.js'),
  'rxjs/operators': resolve('node_modules/rxjs/dist/esm/operators/index.js'),
  'rxjs/internal': resolve('node_modules/rxjs/dist/esm/internal'),
  rxjs: resolve('node_modules/rxjs/dist/esm/index.js'),
};

const locate = (source, importer) =>
  source.startsWith('.') ? resolve(importer, '..', source) : fileURLToPath(import.meta.resolve(source));
const fromBundle = (file) => `./${relative(OUT, file).replaceAll('\\', '/')}`;
const urlOf = (file) =>
  `new URL(${JSON.stringify(fromBundle(file))}, process.getBuiltinModule('node:url').pathToFileURL(__filename)).href`;

const ourModules = {
  name: 'our-modules',
  resolveId: {
    filter: { id: /^(#|turnback\/)|tui\.js$/ },
    handler(source, importer) {
      if (!importer?.startsWith(DIST)) return null;
      const id = locate(source, importer);
      return id === TERMINAL_VIEW ? { id: fromBundle(id), external: true } : id;
    },
  },
  // A module still finds files and packages from its own place in `dist`.
  transform: {
    filter: { code: 'import.meta' },
    handler(code, id) {
      if (!id.startsWith(DIST)) return null;
      return (
        code
          .replaceAll(/import\.meta\.resolve\('(.+?)'\)/g, (_, source) => urlOf(locate(source, id)))
          // The bundle's own `package.json` hides the real one from what is beneath it.
          .replaceAll('import.meta.url', urlOf(id.startsWith(FOLDER) ? dirname(FOLDER) : id))
      );
    },
  },
};

const withoutNestExtras = {
  name: 'without-nest-extras',
  resolveId: {
    filter: { id: NEST_EXTRAS },
    handler: (_, importer) => (importer.startsWith(DIST) ? null : '\0absent'),
  },
  load: {
    filter: { id: /^.absent$/ },
    handler: () => 'throw new Error("This package is not in the bundle")',
  },
};

/** On Node 20, `pg` loads all of `fetch` to find out whether it runs on Cloudflare. */
const notOnCloudflare = {
  name: 'not-on-cloudflare',
  transform: {
    filter: { id: /[\\/]pg[\\/]lib[\\/]stream\.js$/ },
    handler: (code) => code.replace('if (isCloudflareRuntime())', 'if (false)'),
  },
};

const bundle = await rolldown({
  input: resolve(OUT, 'main.js'),
  platform: 'node',
  resolve: { alias: AS_MODULES },
  external: PACKAGES_LEFT_OUT,
  plugins: [ourModules, withoutNestExtras, notOnCloudflare],
});
const { output } = await bundle.generate({
  format: 'cjs',
  strict: true,
  keepNames: true,
  comments: false,
  // V8 keeps each file's source, at two bytes a character if any needs them.
  charset: 'ascii',
  codeSplitting: {
    groups: [
      { name: 'common', test: COMMON },
      { name: 'workspace-base', test: WORKSPACE_BASE },
      { name: 'workspace-cli', test: WORKSPACE_CLI },
    ],
  },
});

rmSync(FOLDER, { recursive: true });
mkdirSync(OUT, { recursive: true });
writeFileSync(resolve(FOLDER, 'package.json'), '{ "type": "commonjs" }\n');
writeLicenses(FOLDER, output);
for (const { fileName, code } of output) writeFileSync(resolve(OUT, fileName), code);
