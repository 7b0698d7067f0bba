import { Body, Controller, Delete, Get, Param, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { Allow, EventSchema, Responds, Who, type Principal } from 'turnback/plugin';
import { GenerateArgs, GenerationStatus } from '../kind/args.js';
import { Generations } from './generations.js';

@ApiTags('studio')
@Controller('v1/streams/:stream')
@Allow('user')
export class StudioController {
  constructor(private readonly generations: Generations) {}

  @Post('generate')
  @Responds('Have the image service make a studio session’s next iteration', EventSchema)
  generate(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @Body({ schema: GenerateArgs }) body: unknown,
  ) {
    return this.generations.generate(who, stream, body);
  }

  @Get('generations/:requestId')
  @Responds('How a request to generate is going. It never calls the service', GenerationStatus)
  status(@Who() who: Principal, @Param('stream') stream: string, @Param('requestId') requestId: string) {
    return this.generations.status(who, stream, requestId);
  }

  @Delete('generations/:requestId')
  @Responds(
    'Cancel a request that is running, within 2 s. The service may still charge for it',
    GenerationStatus,
  )
  async cancel(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @Param('requestId') requestId: string,
  ) {
    await this.generations.cancel(who, stream, requestId);
    return this.generations.status(who, stream, requestId);
  }
}
