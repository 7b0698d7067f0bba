import type { ServerResponse } from 'node:http';
import { Body, Controller, Logger, Module, Post, Res, type OnModuleInit } from '@nestjs/common';
import { SYSTEM, TurnbackModule, TurnbackService } from 'turnback';
import { board, TEAM_BOARD } from './board.js';
import { Sessions, SessionsModule } from './sessions.js';

@Controller()
class SignInController {
  constructor(
    private readonly sessions: Sessions,
    private readonly turnback: TurnbackService,
  ) {}

  @Post('sign-in')
  async signIn(@Body('user') user: string, @Res({ passthrough: true }) response: ServerResponse) {
    await this.turnback.execute(SYSTEM, TEAM_BOARD, { type: 'member.set', args: { user, role: 'editor' } });
    response.setHeader('set-cookie', this.sessions.start(user));
  }
}

@Module({
  imports: [
    SessionsModule,
    TurnbackModule.forRootAsync({
      imports: [SessionsModule],
      inject: [Sessions],
      useFactory: (sessions: Sessions) => ({
        kinds: [board],
        authenticate: (_token, request) => sessions.find(request),
      }),
    }),
  ],
  controllers: [SignInController],
})
export class AppModule implements OnModuleInit {
  constructor(private readonly turnback: TurnbackService) {}

  async onModuleInit() {
    // With a fixed id, the command takes effect once however often the app starts.
    await this.turnback.execute(SYSTEM, TEAM_BOARD, { id: 'create', type: 'stream.create' });

    const activity = new Logger('Activity');
    await this.turnback.subscribe(
      'activity',
      ({ actor, kind, label }) => activity.log(`${actor}, ${kind}: ${label}`),
      {
        kinds: [board],
      },
    );
  }
}
