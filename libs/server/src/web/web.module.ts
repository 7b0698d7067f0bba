import { existsSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import fastifyStatic from '@fastify/static';
import { Module, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { KnownUsers } from './known-users.js';
import { SignInController } from './sign-in.controller.js';
import { SignIn } from './sign-in.js';
import { AuthModule } from '../auth/auth.module.js';

/** `dist/web`, as seen from this file's place in `dist`. */
const ROOT = fileURLToPath(new URL('../../../../web', import.meta.url));

/**
 * The page runs only its own scripts and talks only to its own server. Inline styles are allowed because the
 * dialog and toast libraries need them; no rule lets a style fetch from elsewhere.
 */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' blob:",
  "font-src 'self'",
  "connect-src 'self'",
  "manifest-src 'self'",
  "worker-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** Serves the app at `/`, with the routes that only it needs. */
@Module({ imports: [AuthModule], controllers: [SignInController], providers: [KnownUsers, SignIn] })
export class WebModule implements OnModuleInit {
  constructor(private readonly http: HttpAdapterHost) {}

  onModuleInit(): void {
    // The built app is absent when running from the sources.
    if (!existsSync(ROOT)) return;
    void this.http.httpAdapter.getInstance<FastifyInstance>().register(fastifyStatic, {
      root: ROOT,
      wildcard: false,
      preCompressed: true,
      decorateReply: false,
      cacheControl: false,
      // Both are based on size and time, which can be the same in two releases.
      etag: false,
      lastModified: false,
      setHeaders(reply, path) {
        const isNamedByContent = basename(dirname(path)) === 'assets';
        reply.header('cache-control', isNamedByContent ? 'public, max-age=31536000, immutable' : 'no-cache');
        reply.header('content-security-policy', POLICY).header('referrer-policy', 'no-referrer');
      },
    });
  }
}
