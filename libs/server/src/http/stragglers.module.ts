import type { Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { Module, type BeforeApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';

/** How long clients have to take their last answers, once every command has had one. */
const GRACE_MS = 1_500;

/** Keeps a sleeping phone, or a request that never ends, from holding up a shutdown. */
@Module({})
export class StragglersModule implements OnModuleInit, BeforeApplicationShutdown {
  /** An HTTP server forgets a connection once it is upgraded. */
  private readonly upgraded = new Set<Duplex>();

  constructor(private readonly host: HttpAdapterHost) {}

  onModuleInit(): void {
    this.server.on('upgrade', (_, socket) => {
      this.upgraded.add(socket);
      socket.once('close', () => this.upgraded.delete(socket));
    });
  }

  beforeApplicationShutdown(): void {
    setTimeout(() => {
      this.server.closeAllConnections();
      for (const socket of this.upgraded) socket.destroy();
    }, GRACE_MS).unref();
  }

  private get server(): Server {
    return this.host.httpAdapter.getHttpServer() as Server;
  }
}
