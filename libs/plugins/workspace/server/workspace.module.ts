import { Module } from '@nestjs/common';
import { BlobsModule, ProjectionsModule, RemoteModule, StreamsModule } from 'turnback/plugin';
import { Cards } from './cards.js';
import { Selector } from './selector.js';
import { WorkspaceController } from './workspace.controller.js';

/** A workspace's cards in pages, and the choice of those to undo. */
@Module({
  imports: [BlobsModule, ProjectionsModule, RemoteModule, StreamsModule],
  controllers: [WorkspaceController],
  providers: [Cards, Selector],
  exports: [Cards],
})
export class WorkspaceModule {}
