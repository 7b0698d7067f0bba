import type { INestApplication } from '@nestjs/common';
import { DocumentBuilder, SwaggerModule, type OpenAPIObject } from '@nestjs/swagger';
import { z } from 'zod';
import { STATUS } from '#protocol';
import { named } from './route.js';

const Problem = named('Problem', {
  status: z.number(),
  code: z.enum(Object.keys(STATUS)).or(z.string().regex(/_offline$/)),
  detail: z.string(),
});

/** Serves `/v1/openapi.json`, which is built when it is first asked for. */
export function serveOpenApi(app: INestApplication, mountedAt: string | undefined): void {
  const about = new DocumentBuilder()
    .setTitle('Turnback')
    .setVersion('1')
    .addServer(mountedAt || '/')
    .addBearerAuth()
    .addGlobalResponse({ status: 'default', description: 'An RFC 9457 problem', standardSchema: Problem })
    .build();
  SwaggerModule.setup('v1/openapi', app, () => withComponents(SwaggerModule.createDocument(app, about)), {
    ui: false,
    raw: ['json'],
    jsonDocumentUrl: 'v1/openapi.json',
  });
}

/**
 * Moves each schema that has a title to the components. Zod's `id` would do so too, but its ids are global,
 * and would clash with those of an app that mounts the server.
 */
function withComponents(document: OpenAPIObject): OpenAPIObject {
  const schemas = { ...document.components?.schemas };
  const paths = JSON.parse(
    JSON.stringify(document.paths),
    (key, node: { title?: unknown } | false | null) => {
      // Responses may gain fields.
      if (key === 'additionalProperties' && node === false) return undefined;
      if (!node || typeof node.title !== 'string' || !('properties' in node)) return node;
      schemas[node.title] = node as object;
      return { $ref: `#/components/schemas/${node.title}` };
    },
  ) as OpenAPIObject['paths'];
  return { ...document, paths, components: { ...document.components, schemas } };
}
