import { hash as digest } from 'node:crypto';
import { Readable } from 'node:stream';
import { Inject, Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyAdapter } from '@nestjs/platform-fastify';
import { Log } from '#log';
import { agentDevice, type Backend, type Method } from '#mcp/backend';
import { PAGE, TurnbackError, type Problem } from '#protocol';
import { CALLER } from '../auth/access.js';
import type { Principal } from '../auth/authenticator.js';
import { Blobs, wholeBlob } from '../blobs/blobs.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import { Reads } from '../streams/reads.js';
import { OPTIONS, type Options } from '../options.js';
import { identityOf } from '../plugins/plugin.js';

const pageSize = (limit: number | undefined) => limit && Math.min(limit, PAGE.most);

/** Gives the MCP tools what REST gives a client, with the same checks and no network in between. */
@Injectable()
export class Backends {
  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly reads: Reads,
    private readonly blobs: Blobs,
    private readonly log: Log,
    private readonly http: HttpAdapterHost<FastifyAdapter>,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  /** The backend of an agent that acts for this user. */
  of(user: Principal): Backend {
    const { dispatcher, reads, blobs, log } = this;
    const device = agentDevice(user.device);
    const agent = { ...user, device };
    return {
      device,
      me: async () => identityOf(this.options.plugins, agent),
      streams: () => log.reader.streamsOf(agent.actor),
      command: (stream, command) =>
        dispatcher.execute(agent, stream, { ...command, args: command.args ?? {} }),
      state: (stream, at) => reads.state(agent, stream, at?.toString()),
      events: (stream, { after, limit } = {}) => reads.events(agent, stream, after, pageSize(limit)),
      history: (stream, { before, limit, ...args } = {}) =>
        reads.history(agent, stream, {
          before,
          limit: pageSize(limit),
          args: args as Record<string, string>,
        }),
      async upload(stream, bytes) {
        const hash = digest('sha256', bytes);
        await (await blobs.admit(agent, stream, 'write')).put([{ hash, bytes }]);
        return hash;
      },
      async download(stream, sha256) {
        const bytes = await wholeBlob((await blobs.admit(agent, stream, 'read')).read([sha256]));
        if (!bytes) throw new TurnbackError('not_found', `${stream} holds no blob ${sha256}`);
        return bytes as Buffer<ArrayBuffer>;
      },
      request: (method, path, body) => this.request(agent, method, path, body),
    };
  }

  /** Sends a request through the router, so that the route's own guards and validation run. */
  private async request<T>(caller: Principal, method: Method, url: string, payload?: object): Promise<T> {
    class Request extends Readable {
      get [CALLER]() {
        return caller;
      }
    }
    const { statusCode, body } = await this.http.httpAdapter
      .getInstance()
      .inject({ method, url, payload, Request });
    const answer: unknown = JSON.parse(body || '{}');
    if (statusCode >= 300) throw TurnbackError.from(answer as Problem);
    return answer as T;
  }
}
