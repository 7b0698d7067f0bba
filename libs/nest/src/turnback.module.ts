import type { Server } from 'node:http';
import {
  Inject,
  Module,
  type DynamicModule,
  type FactoryProvider,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { InnerApp } from './backend.js';
import { Mount } from './mount.js';
import type { TurnbackOptions } from './options.js';
import { BACKEND, TurnbackService } from './turnback.service.js';

const OPTIONS = Symbol('turnback module options');

interface Scoped {
  /** Lets every module inject `TurnbackService` without importing this one. Default false. */
  readonly isGlobal?: boolean;
}

type AsyncOptions = Scoped &
  Pick<DynamicModule, 'imports'> &
  Pick<FactoryProvider<TurnbackOptions>, 'inject' | 'useFactory'>;

/** Serves Turnback under a prefix of the host app, and provides `TurnbackService`. */
@Module({})
export class TurnbackModule implements OnModuleInit, OnModuleDestroy {
  static forRoot({ isGlobal, ...options }: TurnbackOptions & Scoped = {}): DynamicModule {
    return TurnbackModule.forRootAsync({ isGlobal, useFactory: () => options });
  }

  /** For options that come from other providers, such as the app's pool. */
  static forRootAsync({ isGlobal, imports, inject, useFactory }: AsyncOptions): DynamicModule {
    return {
      module: TurnbackModule,
      global: isGlobal,
      imports,
      providers: [
        { provide: OPTIONS, inject, useFactory },
        {
          provide: BACKEND,
          inject: [OPTIONS],
          useFactory: (options: TurnbackOptions) => InnerApp.start(options),
        },
        TurnbackService,
      ],
      exports: [TurnbackService],
    };
  }

  readonly #backend: InnerApp;
  readonly #mount: Mount;

  /** @internal */
  constructor(
    @Inject(BACKEND) backend: InnerApp,
    @Inject(HttpAdapterHost) private readonly host: HttpAdapterHost,
  ) {
    this.#backend = backend;
    this.#mount = new Mount(backend.prefix, backend.app.getHttpServer());
    // As early as can be, so as to come before the app's own middleware. A worker has no HTTP at all.
    host.init$.subscribe(() => host.httpAdapter && this.#mount.onFramework(host.httpAdapter));
  }

  onModuleInit(): void {
    const server = this.host.httpAdapter?.getHttpServer() as Server | undefined;
    if (server) this.#mount.onServer(server);
  }

  onModuleDestroy(): Promise<void> {
    return this.#backend.close();
  }
}
