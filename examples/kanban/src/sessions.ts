import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Injectable, Module } from '@nestjs/common';

/** Stands in for your own sign-in. */
@Injectable()
export class Sessions {
  private readonly users = new Map<string, string>();

  /** Starts a session, and returns its cookie. */
  start(user: string): string {
    const id = randomUUID();
    this.users.set(id, user);
    return `session=${id}; HttpOnly; SameSite=Lax; Path=/`;
  }

  find({ headers }: IncomingMessage): { user: string } | undefined {
    const [, id = ''] = /(?:^|; )session=([\w-]+)/.exec(headers.cookie ?? '') ?? [];
    const user = this.users.get(id);
    return user ? { user } : undefined;
  }
}

@Module({ providers: [Sessions], exports: [Sessions] })
export class SessionsModule {}
