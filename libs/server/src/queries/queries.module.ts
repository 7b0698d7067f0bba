import { Module } from '@nestjs/common';
import { DispatchModule } from '../dispatch/dispatch.module.js';
import { RecordsController } from './records.controller.js';
import { Records } from './records.js';

/** Queries that are answered once. Live ones belong to a socket's subscriptions. */
@Module({
  imports: [DispatchModule],
  controllers: [RecordsController],
  providers: [Records],
})
export class QueriesModule {}
