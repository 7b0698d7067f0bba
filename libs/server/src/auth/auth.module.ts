import { Module } from '@nestjs/common';
import { DispatchModule } from '../dispatch/dispatch.module.js';
import { FirstSignIns } from '../plugins/first-sign-ins.js';
import { Authenticator } from './authenticator.js';
import { ExternalAuth } from './external-auth.js';
import { OutsideUsers } from './outside-users.js';
import { TokensController } from './tokens.controller.js';
import { Tokens } from './tokens.js';

/** Credentials. */
@Module({
  imports: [DispatchModule],
  controllers: [TokensController],
  providers: [Authenticator, ExternalAuth, FirstSignIns, OutsideUsers, Tokens],
  exports: [Authenticator, OutsideUsers, Tokens],
})
export class AuthModule {}
