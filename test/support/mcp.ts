import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { BIN, cleanEnv, tempHome } from './cli.js';
import { atEnd } from './scratch.js';

/** The official client, connected. It has listed the tools, so it checks each result against its schema. */
async function open(transport, options) {
  const client = new Client({ name: 'turnback-tests', version: '1' }, options);
  const errors = [];
  client.onerror = (error) => errors.push(error);
  atEnd(() => client.close());
  await client.connect(transport);
  const { tools } = await client.listTools();
  const raw = (name, args = {}) => client.callTool({ name, arguments: args });
  /** The JSON that a tool answers with. */
  const call = async (name, args = {}) => JSON.parse((await raw(name, args)).content[0].text);
  return { client, tools, errors, raw, call };
}

/** A client of the built `turnback mcp`: `{call, raw, tools, client, errors}`. */
export function stdioClient({ home = tempHome(), env = {}, args = [], options = {}, ...spawning } = {}) {
  const command = { command: process.execPath, args: [BIN, 'mcp', ...args], ...spawning };
  return open(
    new StdioClientTransport({ ...command, env: cleanEnv({ TURNBACK_HOME: home, ...env }) }),
    options,
  );
}

/** The same, of a server's `/mcp`. */
export function httpClient(url, token, { headers = {}, options = {} } = {}) {
  const requestInit = { headers: { authorization: `Bearer ${token}`, ...headers } };
  return open(new StreamableHTTPClientTransport(new URL('/mcp', url), { requestInit }), options);
}

/** By transport, how to connect as a `TestUser`. */
export const MCP_CLIENTS = {
  stdio: (user, options = {}) => stdioClient({ env: user.env, options }),
  HTTP: (user, options = {}) => httpClient(user.server.url, user.token, { options }),
};
