import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import WebSocket from 'ws';
import { atEnd, waitFor } from './scratch.js';

/** A bare protocol client. It shares no code with the product, and keeps its copy by patches alone. */
export class TestDevice {
  /** Every frame received. */
  frames = [];
  /** The stream's events in order, each once. */
  events = [];
  state;
  seq;
  hash;
  history;
  /** Set once the socket has closed. */
  closeCode;
  #read = 0;
  #answers = new Map();
  #gap;

  /** Connects and sends nothing. */
  static async open(url, stream?, options?) {
    const device = new TestDevice(new WebSocket(`ws${url.slice(4)}/v1/sync`, options), stream);
    await once(device.socket, 'open');
    return device;
  }

  constructor(socket, stream) {
    Object.assign(this, { socket, stream });
    atEnd(() => socket.terminate());
    socket.on('error', () => {});
    socket.on('message', (bytes) => this.#take(JSON.parse(bytes)));
    socket.on('close', (code) => {
      this.closeCode = code;
      for (const answer of this.#answers.values()) answer({ code: 'closed' });
    });
  }

  send(event, data) {
    this.socket.send(JSON.stringify({ event, data }));
  }

  /** A command's result or error; `{code: 'closed'}` if the socket closes first. */
  attempt(type, args = {}, more = {}) {
    const command = { stream: this.stream, id: randomUUID(), type, args, ...more };
    if (this.closeCode) return Promise.resolve({ code: 'closed' });
    this.send('command', command);
    return new Promise((answer) => this.#answers.set(command.id, answer));
  }

  /** A command's result; a refusal throws. */
  async run(type, args?, more?) {
    const answer = await this.attempt(type, args, more);
    if (answer.code) throw new Error(`${type} gave ${answer.code}: ${answer.detail}`);
    return answer;
  }

  /** The data of the next frame with one of these names, after the last that this returned. */
  async next(...names) {
    const find = () =>
      this.frames.findIndex(({ event }, at) => at >= this.#read && names.includes(event)) + 1;
    await waitFor(`a frame named ${names.join(' or ')}`, () => find() || this.closeCode);
    if (!find()) throw new Error(`The socket closed (${this.closeCode}) before ${names.join(' or ')}`);
    this.#read = find();
    return this.frames[this.#read - 1].data;
  }

  /** Waits until it has every event up to `seq`, and fails if one was left out. */
  async caughtUp(seq) {
    await waitFor(`event ${seq}`, () => this.seq >= seq || this.#gap);
    if (this.#gap) throw new Error(this.#gap);
  }

  /** Waits for the server to close the socket, and returns the close code. */
  closed() {
    return waitFor('the socket to close', () => this.closeCode);
  }

  close() {
    this.socket.terminate();
  }

  #take(frame) {
    this.frames.push(frame);
    const { event, data } = frame;
    if (data?.stream === this.stream) {
      if (event === 'snapshot') [this.seq, this.hash, this.state] = [data.seq, data.hash, copy(data.state)];
      for (const next of data?.events ?? []) this.#apply(next);
      this.history = data?.history ?? this.history;
    }
    if (event === 'result' || event === 'error') {
      this.#answers.get(data.id)?.(data);
      this.#answers.delete(data.id);
    }
  }

  #apply(event) {
    if (event.seq <= this.seq) return;
    if (event.seq > this.seq + 1) this.#gap ??= `Event ${event.seq} came after ${this.seq}`;
    [this.seq, this.hash] = [event.seq, event.hash];
    this.events.push(event);
    // A device that resumed from a cursor has no state to patch.
    for (const { op, path, value } of this.state ? event.writes : []) {
      const [, ...keys] = path
        .split('/')
        .map((key) => key.replace(/~[01]/g, (pair) => (pair === '~1' ? '/' : '~')));
      const holder = keys.slice(0, -1).reduce((inner, key) => inner[key], this.state);
      if (op === 'remove') delete holder[keys.at(-1)];
      else holder[keys.at(-1)] = copy(value);
    }
  }
}

const copy = (value) => JSON.parse(JSON.stringify(value));
