import type { Server } from 'node:net';
import { Controller, Delete, Get, Headers, Inject, Post } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { flag, id, numberThat, oneOf, string } from '#protocol/checks';
import { TurnbackError } from '#protocol';
import { Allow, Anyone, Who } from '../auth/access.js';
import type { Principal } from '../auth/authenticator.js';
import { Tokens } from '../auth/tokens.js';
import { Responds, ValidBody, ValidQuery, named } from '../http/route.js';
import { OPTIONS, type Options } from '../options.js';
import { addressForDevices, adviceFor } from './device-address.js';
import { KnownUsers } from './known-users.js';
import { LINK_SCOPES, LINK_SECONDS, SignIn } from './sign-in.js';

const NewLink = named('NewLink', {
  user: id.optional().describe('Whom it signs in. Default: the caller. Only an admin may name another'),
  scope: oneOf(LINK_SCOPES).optional().describe('Default user'),
  expiresIn: numberThat(
    (seconds) => seconds > 0 && seconds <= LINK_SECONDS.most,
    'seconds, above 0 and within a day',
  )
    .optional()
    .describe(`Seconds until it expires. Default ${LINK_SECONDS.usual}`),
});

const Link = named('Link', {
  url: string,
  expiresAt: string,
  advice: string.optional().describe('What to do before a phone can safely use it'),
});

const Code = named('Code', { code: string.describe('What follows #code= in a link') });

const AppUser = named('AppUser', {
  user: string,
  home: string.optional(),
  plugins: z.array(string).optional().describe('The names of the server’s plug-ins'),
});

const SignedIn = named('SignedIn', {
  id: string,
  token: string,
  scope: oneOf(LINK_SCOPES),
  ...AppUser.shape,
});

const UserQuery = z.looseObject({ user: id });

const Known = named('Known', { known: flag });

/** Whom a caller's link signs in. An admin may name anyone; all others only themselves. */
function holderOf(who: Principal, { user, scope = 'user' }: z.infer<typeof NewLink>): string {
  if (who.scope === 'admin') {
    if (user === undefined && scope === 'user')
      throw new TurnbackError('invalid', 'An admin must name the user to sign in');
    return user ?? 'auditor';
  }
  if (scope === who.scope && (user ?? who.actor) === who.actor) return who.actor;
  throw new TurnbackError(
    'forbidden',
    `This token can make a link only for ${who.actor}, with the scope ${who.scope}`,
  );
}

@ApiTags('sign-in')
@Controller('v1/sign-in')
export class SignInController {
  constructor(
    private readonly signIn: SignIn,
    private readonly knownUsers: KnownUsers,
    private readonly tokens: Tokens,
    private readonly http: HttpAdapterHost,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  @Post('links')
  @Allow('user', 'auditor', 'admin')
  @Responds('Make a link that signs one browser in to the app', Link)
  async link(
    @Who() who: Principal,
    @Headers('host') host: string,
    @ValidBody(NewLink) request: z.infer<typeof NewLink>,
  ) {
    // A token from a link would also outlive a sign-out from the host app.
    this.refuseIfMounted();
    const { scope = 'user', expiresIn } = request;
    const bound = scope === 'user' ? (this.http.httpAdapter.getHttpServer() as Server).address() : null;
    const base = this.options.publicUrl ?? addressForDevices(host, bound);
    const link = await this.signIn.link(base, who, { user: holderOf(who, request), scope, expiresIn });
    return { ...link, advice: adviceFor(base) };
  }

  @Post()
  @Anyone()
  @Responds('Exchange a link’s code for a token, once', SignedIn)
  redeem(@ValidBody(Code) { code }: z.infer<typeof Code>) {
    return this.signIn.redeem(code);
  }

  @Get()
  @Allow('user')
  @Responds('The caller, and the plug-ins that the server has', AppUser)
  describe(@Who() { actor }: Principal) {
    return this.signIn.describe(actor);
  }

  @Get('known')
  @Allow('user')
  @Responds('Whether the server knows a user of this name, to catch a misspelling before sharing', Known)
  async known(@Who() { actor }: Principal, @ValidQuery(UserQuery) { user }: z.infer<typeof UserQuery>) {
    // Who has an account in a host app is for that app to tell.
    this.refuseIfMounted();
    return { known: await this.knownUsers.ask(actor, user) };
  }

  @Delete()
  @Allow('user', 'auditor')
  @Responds('Sign out: end the caller’s own token, but not those of the devices that it paired')
  async signOut(@Who() who: Principal): Promise<{ id: string }> {
    await this.tokens.surrender(who);
    return { id: who.credential };
  }

  private refuseIfMounted(): void {
    if (this.options.mountedAt === undefined) return;
    throw new TurnbackError('not_found', 'Mounted in another app, Turnback serves no web app to sign in to');
  }
}
