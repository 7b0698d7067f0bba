import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { errorCode, errorText, Failure, usageFailure } from '#local/failure';

/** Where to listen. */
export interface Endpoint {
  host: string;
  port: number;
}

/** Listens, and returns the URL that reaches the server from this machine. */
export async function listen(
  server: Server,
  { host, port }: Endpoint,
  anyPortWillDo: boolean,
): Promise<string> {
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  } catch (error) {
    if (anyPortWillDo && port !== 0) return listen(server, { host, port: 0 }, false);
    throw explain(error, { host, port });
  }
  const bound = server.address() as AddressInfo;
  const address = ['0.0.0.0', '::'].includes(bound.address) ? '127.0.0.1' : bound.address;
  return `http://${address.includes(':') ? `[${address}]` : address}:${bound.port}`;
}

function explain(error: unknown, { host, port }: Endpoint): Failure {
  switch (errorCode(error)) {
    case 'EADDRINUSE':
      return new Failure(`Port ${port} is already in use on ${host}.`, {
        hint: 'Choose another with --port.',
      });
    case 'EACCES':
      return new Failure(`This user may not listen on port ${port}.`, {
        hint: 'Choose one above 1023 with --port.',
      });
    case 'EADDRNOTAVAIL':
    case 'ENOTFOUND':
    case 'EAI_AGAIN':
      return usageFailure(`--host must be an address of this machine, not '${host}'.`);
    default:
      return new Failure(`Cannot listen on ${host} port ${port}: ${errorText(error)}.`);
  }
}
