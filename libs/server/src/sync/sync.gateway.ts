import type { IncomingMessage } from 'node:http';
import { Inject, type BeforeApplicationShutdown } from '@nestjs/common';
import { WebSocketGateway, type OnGatewayConnection } from '@nestjs/websockets';
import type { WebSocket } from 'ws';
import { Log } from '#log';
import { Authenticator } from '../auth/authenticator.js';
import { Tokens } from '../auth/tokens.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import { OPTIONS, type Options } from '../options.js';
import { Connection, type Services } from './connection.js';
import type { Wire } from './outlet.js';

/** A command past 1 MiB is refused and the socket goes on; a frame past this closes it unread. */
const MAX_FRAME = 16 * 1024 * 1024;
const GOING_AWAY = 1001;

/** `/v1/sync`: gives each socket a `Connection`. */
@WebSocketGateway({ path: '/v1/sync', maxPayload: MAX_FRAME })
export class SyncGateway implements OnGatewayConnection, BeforeApplicationShutdown {
  readonly connections = new Set<Connection>();
  private readonly services: Services;

  constructor(
    authenticator: Authenticator,
    dispatcher: Dispatcher,
    log: Log,
    tokens: Tokens,
    @Inject(OPTIONS) { logger }: Options,
  ) {
    this.services = { authenticator, dispatcher, log, logger };
    tokens.withdrawn.subscribe(() => this.connections.forEach((connection) => connection.recheck()));
  }

  handleConnection(socket: WebSocket, { socket: tcp }: IncomingMessage): void {
    const connection = new Connection(wireOf(socket, tcp), this.services);
    this.connections.add(connection);
    socket.on('message', (message, binary) => connection.receive(message as Buffer, binary));
    tcp.on('drain', connection.pump);
    socket.on('close', () => {
      this.connections.delete(connection);
      connection.end(GOING_AWAY, 'closed');
    });
  }

  beforeApplicationShutdown(): void {
    for (const connection of this.connections) connection.end(GOING_AWAY, 'shutting down');
  }
}

function wireOf(socket: WebSocket, tcp: IncomingMessage['socket']): Wire {
  const uncork = () => tcp.uncork();
  return {
    send(text) {
      // All the frames of one commit leave in one write.
      if (!tcp.writableCorked) {
        tcp.cork();
        process.nextTick(uncork);
      }
      socket.send(text);
    },
    buffered: () => tcp.writableLength,
    close: (code, reason) => socket.close(code, reason),
    terminate: () => socket.terminate(),
    pause: () => socket.pause(),
    resume: () => socket.resume(),
  };
}
