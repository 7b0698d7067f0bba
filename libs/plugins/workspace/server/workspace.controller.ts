import { Controller, Get, Param, Post } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { ID_RULE, isId } from 'turnback/engine';
import { id } from 'turnback/protocol/checks';
import { SELECTED_TYPES, type CardKind } from '../kind/index.js';
import {
  Allow,
  RemoteCommands,
  Responds,
  ValidBody,
  ValidQuery,
  Who,
  limitParam,
  wholeParam,
  type Principal,
} from 'turnback/plugin';
import { TurnbackError } from 'turnback/protocol';
import { Cards } from './cards.js';
import { Selector } from './selector.js';

const CardsQuery = z.object({
  conversation: id.optional(),
  run: id.optional(),
  folder: id.optional(),
  prefix: id.optional().describe('The start of an id, with or without its first word'),
  kinds: id
    .transform((kinds) => kinds.split(',') as CardKind[])
    .optional()
    .describe('Separated by commas'),
  after: wholeParam(),
  before: wholeParam(),
  limit: limitParam,
});

const SelectionBody = z.object({ type: z.enum(SELECTED_TYPES), args: z.looseObject({}) });

@ApiTags('workspaces')
@Controller('v1/streams/:stream')
@Allow('user')
export class WorkspaceController {
  constructor(
    private readonly cards: Cards,
    private readonly selector: Selector,
    private readonly remote: RemoteCommands,
  ) {}

  @Get('cards')
  @Responds('A page of a workspace’s cards, oldest first: the newest, unless `after` is given')
  page(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @ValidQuery(CardsQuery) query: z.infer<typeof CardsQuery>,
  ) {
    return this.cards.page(who, stream, query);
  }

  @Get('cards/:id')
  @Responds('One card')
  async card(@Who() who: Principal, @Param('stream') stream: string, @Param('id') id: string) {
    if (!isId(id)) throw new TurnbackError('invalid', `A card's id must be ${ID_RULE}`);
    const card = await (await this.cards.reader(who, stream)).find(id);
    if (!card) throw new TurnbackError('not_found', `There is no card “${id}”`);
    return card;
  }

  @Post('selection')
  @Responds('For the host: the cards that an undo, a redo or a diff means, or why there are none')
  async select(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @ValidBody(SelectionBody) { type, args }: z.infer<typeof SelectionBody>,
  ) {
    await this.remote.assertWorker(who, stream);
    return this.selector.select(who, stream, type, args);
  }

  @Post('release')
  @Responds('For the host: free the bytes that no card and no folder holds any more')
  async release(@Who() who: Principal, @Param('stream') stream: string) {
    await this.remote.assertWorker(who, stream);
    return { freed: await this.cards.release(who, stream) };
  }
}
