/** Run by the build: makes the empty cluster that a first start unpacks. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildTemplate } from './template.js';

const scratch = mkdtempSync(join(tmpdir(), 'turnback-'));
await buildTemplate(scratch).finally(() => rmSync(scratch, { recursive: true }));
