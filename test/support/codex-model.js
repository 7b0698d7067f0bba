/**
 * `codex-model.js <items> <requests> <codex> <arguments…>` runs Codex CLI against a stand-in for the Responses API, on
 * loopback. Each request is appended to the file `requests`, and answered with the next of the JSON file `items`.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const [script, requests, codex, ...args] = process.argv.slice(2);
const items = JSON.parse(readFileSync(script, 'utf8'));

async function answer(request, response) {
  if (!request.url.endsWith('/responses')) return response.writeHead(404).end();
  const body = await text(request);
  appendFileSync(requests, `${body}\n`);
  const id = `call_${items.length}_${process.pid}`;
  const item = items.shift();
  const events = [
    { type: 'response.created', response: { id } },
    { type: 'response.output_item.done', item: item.name ? { ...item, call_id: id } : item },
    { type: 'response.completed', response: { id } },
  ];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
}

const server = createServer((request, response) => void answer(request, response));
await once(server.listen(0, '127.0.0.1'), 'listening');

const url = `model_providers.scripted.base_url="http://127.0.0.1:${server.address().port}/v1"`;
const [code] = await once(spawn(codex, ['-c', url, ...args], { stdio: 'inherit' }), 'exit');
process.exit(code ?? 1);
