import { randomUUID } from 'node:crypto';
import { readBytes, send } from '#local/http';
import { TestDevice } from './device.js';

/** Someone with a token, over REST. `stream` is the one that commands and reads go to. */
export class TestUser {
  constructor(fields) {
    Object.assign(this, fields);
  }

  /** The same user on another stream. */
  on(stream) {
    return new TestUser(Object.assign({}, this, { stream }));
  }

  /** The same user through another node. */
  via(server) {
    return new TestUser(Object.assign({}, this, { server }));
  }

  /** The variables that make the CLI act as this user. */
  get env() {
    return { TURNBACK_URL: this.server.url, TURNBACK_TOKEN: this.token };
  }

  /** Any request: `{status, headers, body}`. Give `json`, or a raw `body`; a JSON answer is parsed. */
  async request(method, path, { headers = {}, ...options } = {}) {
    const all = { authorization: `Bearer ${this.token}`, connection: 'close', ...headers };
    const response = await send({ url: this.server.url }, method, path, { ...options, headers: all });
    const bytes = await readBytes(response);
    const isJson = /[/+]json\b/.test(response.headers['content-type'] ?? '') && bytes.length > 0;
    return {
      status: response.statusCode,
      headers: response.headers,
      body: isJson ? JSON.parse(bytes) : bytes,
    };
  }

  /** The body of a request that has to succeed. */
  async must(method, path, json?) {
    const { status, body } = await this.request(method, path, { json });
    if (status !== 200) throw new Error(`${method} ${path} gave ${status}: ${JSON.stringify(body)}`);
    return body;
  }

  get(path) {
    return this.must('GET', path);
  }

  post(path, json) {
    return this.must('POST', path, json);
  }

  /** A route of the user's stream, such as `state?at=3`. */
  route(rest) {
    return `/v1/streams/${encodeURIComponent(this.stream)}/${rest}`;
  }

  /** A command's result; a refusal throws. `more` may hold `id`, `expect` and `dryRun`. */
  run(type, args = {}, more = {}) {
    return this.post(this.route('commands'), { id: randomUUID(), type, args, ...more });
  }

  /** A command's result, or its problem, which has `status`, `code` and `detail`. */
  async attempt(type, args = {}, more = {}) {
    const json = { id: randomUUID(), type, args, ...more };
    return (await this.request('POST', this.route('commands'), { json })).body;
  }

  /** Makes a new stream of a kind, and returns this user on it. */
  async create(kind) {
    const owner = this.on(`${kind}:${randomUUID()}`);
    await owner.run('stream.create');
    return owner;
  }

  async state() {
    return (await this.get(this.route('state'))).state;
  }

  history() {
    return this.get(this.route('history'));
  }

  /** The stream's whole log. */
  async events() {
    const log = [];
    let page;
    do {
      page = (await this.get(this.route(`events?limit=1000&after=${log.at(-1)?.seq ?? 0}`))).events;
      log.push(...page);
    } while (page.length > 0);
    return log;
  }

  /** A socket that has said hello and subscribed to the stream. `subscription` may hold `after` and the like. */
  async device(name = 'device', subscription = {}) {
    const device = await TestDevice.open(this.server.url, this.stream);
    device.send('hello', { token: this.token, device: name });
    device.send('subscribe', { stream: this.stream, ...subscription });
    const first = await device.next('snapshot', 'events', 'error');
    if (first.code) throw new Error(`${name} could not subscribe: ${first.detail}`);
    return device;
  }
}
