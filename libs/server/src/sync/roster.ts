import type { Socket } from 'node:net';
import type { WebSocket } from 'ws';

/** What the sockets of one node may take, in seconds, sockets and bytes. */
export const SOCKET_LIMITS = {
  /** To send a first frame, and how large that may be. */
  hello: { seconds: 10, bytes: 128 * 1024 },
  /** Sockets that have not signed in. One more closes the oldest, so a flood can't lock users out. */
  strangers: 10_000,
  /** Silence before a ping, and before the socket counts as dead. */
  ping: 25,
  dead: 75,
  /** The same while frames wait to be sent: a ping queues behind a snapshot on a slow link. */
  stuck: 300,
  /** Unsent bytes over all sockets. Past it, those furthest behind are closed. */
  buffered: 512 * 1024 * 1024,
};

interface Member {
  readonly tcp: Socket;
  bytesRead: number;
  silent: number;
}

/** The open sockets of a node. It closes those that are dead, that never say hello, or that hold too much. */
export class Roster {
  /** Unsent bytes over all sockets, as of the last tick. */
  buffered = 0;
  /** How many sockets were closed, by cause. */
  readonly shed = { stranger: 0, dead: 0, slow: 0 };
  private readonly members = new Map<WebSocket, Member>();
  /** Oldest first, with the seconds that each has left. */
  private readonly strangers = new Map<WebSocket, number>();

  constructor(private readonly limits = SOCKET_LIMITS) {}

  add(socket: WebSocket, tcp: Socket): void {
    const { hello, strangers } = this.limits;
    if (this.strangers.size >= strangers) this.close(this.strangers.keys().next().value!, 'stranger');
    this.members.set(socket, { tcp, bytesRead: 0, silent: 0 });
    this.strangers.set(socket, hello.seconds);

    let bytes = 0;
    const weigh = (chunk: Buffer) => (bytes += chunk.length) > hello.bytes && this.close(socket, 'stranger');
    tcp.on('data', weigh);
    socket.once('message', () => {
      tcp.off('data', weigh);
      // Checking its token may have to wait for the database.
      if (this.strangers.has(socket)) this.strangers.set(socket, this.limits.dead);
    });
  }

  /** The socket has signed in. */
  welcome(socket: WebSocket): void {
    this.strangers.delete(socket);
  }

  remove(socket: WebSocket): void {
    this.members.delete(socket);
    this.strangers.delete(socket);
  }

  close(socket: WebSocket, cause: keyof Roster['shed']): void {
    if (this.members.has(socket)) this.shed[cause]++;
    this.remove(socket);
    socket.terminate();
  }

  /** Call it once a second. Time is counted in these calls, so a node that stalls blames nobody. */
  tick(): void {
    const { ping, dead, stuck } = this.limits;
    for (const [socket, left] of this.strangers) {
      if (left > 0) this.strangers.set(socket, left - 1);
      else this.close(socket, 'stranger');
    }

    const behind: [WebSocket, number][] = [];
    for (const [socket, member] of this.members) {
      const { bytesRead, writableLength } = member.tcp;
      // A socket that we have stopped reading can't be heard, so it is judged by whether it reads.
      const alive = bytesRead !== member.bytesRead || (socket.isPaused && !writableLength);
      member.bytesRead = bytesRead;
      member.silent = alive ? 0 : member.silent + 1;
      if (member.silent >= (writableLength ? stuck : dead)) this.close(socket, 'dead');
      else if (writableLength) behind.push([socket, writableLength]);
      else if (member.silent && member.silent % ping === 0) socket.ping();
    }

    this.buffered = behind.reduce((sum, [, bytes]) => sum + bytes, 0);
    for (const [socket, bytes] of behind.sort((a, b) => b[1] - a[1])) {
      if (this.buffered <= this.limits.buffered) break;
      this.close(socket, 'slow');
      this.buffered -= bytes;
    }
  }
}
