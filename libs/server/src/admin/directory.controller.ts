import { Controller, Delete, Get, Param, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { z } from 'zod';
import { isId, type RawState } from '#engine';
import { Log } from '#log';
import { PAGE, TurnbackError } from '#protocol';
import { Allow, Who } from '../auth/access.js';
import type { Principal } from '../auth/authenticator.js';
import { OutsideUsers } from '../auth/outside-users.js';
import { SYSTEM_STREAM, type Token } from '../auth/system-kind.js';
import { isReserved } from '../auth/tokens.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import { Responds, ValidBody, ValidQuery } from '../http/route.js';
import { CheckedReads } from './checked-reads.js';
import { Devices } from './devices.js';
import { NewUser, PageQuery, StreamsQuery, UserPageQuery } from './requests.js';
import { Device, paged, StreamInfo, TokenInfo, User } from './responses.js';

/** One page of a list, in the order of a key. The cursor is the last key, and null on the last page. */
export function pageOf<T>(items: readonly T[], keyOf: (item: T) => string, query: z.infer<typeof PageQuery>) {
  const rest = items.filter((item) => keyOf(item) > (query.cursor ?? ''));
  const page = rest.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1)).slice(0, query.limit ?? PAGE.usual);
  return { page, cursor: page.length < rest.length ? keyOf(page.at(-1)!) : null };
}

/** Lists and manages users, tokens, streams and devices. */
@ApiTags('admin')
@Controller('v1/admin')
@Allow('admin', 'auditor')
export class DirectoryController {
  constructor(
    private readonly log: Log,
    private readonly dispatcher: Dispatcher,
    private readonly devices: Devices,
    private readonly outsideUsers: OutsideUsers,
    private readonly checked: CheckedReads,
  ) {}

  @Get('users')
  @Responds('The users, by name', paged('users', User))
  async users(@Who() who: Principal, @ValidQuery(PageQuery) query: z.infer<typeof PageQuery>) {
    const known = Object.fromEntries((await this.outsideUsers.list()).map((user) => [user, {}]));
    const users = await this.system(who, (state) => Object.entries({ ...known, ...state.users }));
    const { page, cursor } = pageOf(users, ([user]) => user, query);
    return { users: page.map(([user, record]) => ({ user, ...record })), cursor };
  }

  @Post('users')
  @Allow('admin')
  @Responds('Make a user who has no token yet', User)
  async create(@Who() who: Principal, @ValidBody(NewUser) { user }: z.infer<typeof NewUser>) {
    if (isReserved(user)) throw new TurnbackError('invalid', `The user name “${user}” is reserved`);
    await this.dispatcher.execute(who, SYSTEM_STREAM, { type: 'user.create', args: { id: user } });
    return this.user(who, user);
  }

  @Get('users/:user')
  @Responds('A user and their streams', User)
  async user(@Who() who: Principal, @Param('user') user: string) {
    const record = await this.system(who, (state) => state.users![user]);
    const streams = isId(user) ? await this.log.reader.streamsOf(user) : [];
    const isKnown = record ?? (streams.length || (isId(user) && (await this.outsideUsers.has(user))));
    if (!isKnown) throw new TurnbackError('not_found', `There is no user ${user}`);
    return { user, ...record, streams };
  }

  @Delete('users/:user')
  @Allow('admin')
  @Responds('Remove a user, revoke all their tokens and close their sockets. Their streams stay', User)
  async remove(@Who() who: Principal, @Param('user') user: string) {
    if (isReserved(user)) throw new TurnbackError('not_found', `There is no user ${user}`);
    await this.user(who, user);
    await this.dispatcher.execute(who, SYSTEM_STREAM, { type: 'user.remove', args: { id: user } });
    await this.outsideUsers.remove(user);
    return { user };
  }

  @Get('tokens')
  @Responds('The tokens that have not been revoked, without their secrets', paged('tokens', TokenInfo))
  async tokens(@Who() who: Principal, @ValidQuery(UserPageQuery) query: z.infer<typeof UserPageQuery>) {
    const all = await this.system(who, (state) => Object.entries(state.tokens as Record<string, Token>));
    const wanted = all.filter(([, { user }]) => user === (query.user ?? user));
    const { page, cursor } = pageOf(wanted, ([id]) => id, query);
    const tokens = page.map(([id, { user, scope, createdAt, expiresAt }]) => ({
      id,
      user,
      scope,
      createdAt,
      expiresAt,
    }));
    return { tokens, cursor };
  }

  @Get('streams')
  @Responds('The streams, by name', paged('streams', StreamInfo))
  async streams(@ValidQuery(StreamsQuery) query: z.infer<typeof StreamsQuery>) {
    const { cursor = '', prefix = '', limit = PAGE.usual, checked } = query;
    const rows = await this.log.reader.listStreams(prefix, cursor, limit + 1);
    const streams = rows.slice(0, limit);
    for (const info of checked ? streams : []) {
      const { stream } = info;
      const { seq, hash, baseline } = await this.checked.headOf(stream);
      const [[first], [last]] = [
        await this.checked.events(stream, 0, 1),
        await this.checked.events(stream, seq - 1, 1),
      ];
      Object.assign(info, { seq, hash, baseline, at: last!.at, creator: first!.actor });
    }
    return { streams, cursor: rows.length > limit ? streams.at(-1)!.stream : null };
  }

  @Get('devices')
  @Responds('The devices that are connected, to any node', paged('devices', Device))
  async connected(@ValidQuery(UserPageQuery) query: z.infer<typeof UserPageQuery>) {
    const wanted = (await this.devices.list()).filter(({ user }) => user === (query.user ?? user));
    const { page, cursor } = pageOf(wanted, ({ id }) => id, query);
    return { devices: page, cursor };
  }

  private system<T>(who: Principal, look: (state: RawState) => T): Promise<T> {
    return this.dispatcher.read(who, SYSTEM_STREAM, ({ loaded }) => look(loaded.model.state));
  }
}
