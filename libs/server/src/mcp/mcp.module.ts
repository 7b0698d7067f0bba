import { Module } from '@nestjs/common';
import { StudioModule } from '../studio/studio.module.js';
import { WorkspaceModule } from '../workspace/workspace.module.js';
import { Backends } from './backends.js';
import { McpController } from './mcp.controller.js';

@Module({ imports: [StudioModule, WorkspaceModule], controllers: [McpController], providers: [Backends] })
export class McpModule {}
