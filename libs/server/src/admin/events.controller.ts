import { Controller, Get, Param } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { z } from 'zod';
import { findEvents, findRecords, readFeed, suggestions } from '#audit';
import type { JsonObject } from '#engine';
import { Log, type Stored } from '#log';
import { listState } from '#engine/large/index';
import { objectParts, stateParts } from '#log/json-pieces';
import { sizeOf } from '#log/size';
import { PAGE, TurnbackError } from '#protocol';
import { Allow, Who } from '../auth/access.js';
import type { Principal } from '../auth/authenticator.js';
import { JsonText, Responds, ValidQuery } from '../http/route.js';
import { bodyOf } from '../http/large-json.js';
import { UserLimits } from '../limits/user-limits.js';
import { Reads, eventsJson } from '../streams/reads.js';
import { EventPage, EventSchema, Stacks, State } from '../streams/schemas.js';
import { CheckedReads } from './checked-reads.js';
import {
  CheckedEventsQuery,
  CheckedStateQuery,
  UserHistoryQuery,
  PageQuery,
  RecordsQuery,
  SearchQuery,
  SuggestionsQuery,
  filterOf,
} from './requests.js';
import { Suggestions, TitledRecords, paged } from './responses.js';

/** Reads events: search, the feed, and any stream's log, state and histories. */
@ApiTags('admin')
@Controller('v1/admin')
@Allow('admin', 'auditor')
export class EventsController {
  constructor(
    private readonly log: Log,
    private readonly reads: Reads,
    private readonly checked: CheckedReads,
    private readonly userLimits: UserLimits,
  ) {}

  @Get('events')
  @Responds('Search the events of all streams', paged('events', EventSchema))
  async search(@ValidQuery(SearchQuery) query: z.infer<typeof SearchQuery>) {
    const { stream, type, kind, outcome, target, record, cursor, limit = PAGE.usual } = query;
    if (!stream && (target ?? record)) throw new TurnbackError('invalid', 'target and record need a stream');
    const newestFirst = query.order === 'newest';
    const search = { ...filterOf(query), type, kind, outcome, target, record, newestFirst, cursor, limit };
    return findEvents(this.log, { ...search, text: query.q }, await this.checkFor(query));
  }

  @Get('records')
  @Responds('The 20 records that last got a title or a name with these words', TitledRecords)
  async records(@ValidQuery(RecordsQuery) query: z.infer<typeof RecordsQuery>) {
    return findRecords(this.log, query.q, query.stream, await this.checkFor(query));
  }

  @Get('suggestions')
  @Responds('The actors, devices or types that events have had', Suggestions)
  async suggest(@ValidQuery(SuggestionsQuery) query: z.infer<typeof SuggestionsQuery>) {
    const { field, stream, q: text, limit = PAGE.usual } = query;
    return { suggestions: await suggestions(this.log, { field, stream, text, limit }) };
  }

  @Get('feed')
  @Responds(
    'Every event of every stream, once; ask again with the cursor for what is new',
    paged('events', EventSchema),
  )
  feed(@ValidQuery(PageQuery) query: z.infer<typeof PageQuery>) {
    return readFeed(this.log, query.cursor, query.limit ?? PAGE.usual);
  }

  @Get('streams/:stream/state')
  @JsonText()
  @Responds('Any stream’s state, now or in the past', State)
  async state(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @ValidQuery(CheckedStateQuery) { at, checked }: z.infer<typeof CheckedStateQuery>,
  ) {
    if (!checked) return bodyOf(await this.reads.stateJson(who, stream, at));
    const head = await this.checked.headOf(stream);
    const seq = at === undefined ? head.seq : await this.reads.seqAt(stream, head, head.clockJumps, at);
    const { state, ...fields } = await this.userLimits.limitConcurrency(who, () =>
      this.checked.stateAt(stream, seq),
    );
    return bodyOf({
      parts: objectParts(fields, 'state', stateParts(listState(state))),
      bytes: sizeOf(state),
    });
  }

  @Get('streams/:stream/events')
  @JsonText()
  @Responds('A page of any stream’s log, oldest first', EventPage)
  async events(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @ValidQuery(CheckedEventsQuery) { after, limit, checked }: z.infer<typeof CheckedEventsQuery>,
  ) {
    if (checked) return bodyOf(await eventsJson(await this.checked.events(stream, after, limit)));
    return bodyOf(await eventsJson(await this.reads.events(who, stream, after, limit)));
  }

  @Get('streams/:stream/history')
  @Responds('Any user’s undo and redo stacks, newest first', Stacks)
  history(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @ValidQuery(UserHistoryQuery) query: z.infer<typeof UserHistoryQuery>,
  ) {
    const { user = 'admin', device = null, before, limit, ...args } = query;
    const page = { before, limit, args: args as JsonObject };
    return this.reads.history({ ...who, actor: user, device }, stream, page);
  }

  /** What checks a search's events, if it asks for that. */
  private async checkFor({ checked, stream }: { checked?: boolean; stream?: string }) {
    if (!checked) return undefined;
    // The stream's chain is checked even if nothing matches, since a change may be the reason.
    if (stream) await this.checked.headOf(stream);
    return (events: readonly Stored[]) => this.checked.checkEvents(events);
  }
}
