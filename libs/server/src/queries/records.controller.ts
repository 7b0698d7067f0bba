import { Controller, Get, Param } from '@nestjs/common';
import { ApiHeader, ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import type { JsonObject } from '#engine';
import type { RecordPage } from '#protocol';
import { jsonObject, string } from '#protocol/checks';
import { Allow, Who } from '../auth/access.js';
import type { Principal } from '../auth/authenticator.js';
import { flagParam, wholeParam } from '../http/query.js';
import { Responds, ValidQuery, named } from '../http/route.js';
import { Records } from './records.js';

/** Values separated by commas; or a repeated parameter, whose values may hold commas. */
const listParam = z
  .union([string.transform((text) => (text ? text.split(',') : [])), z.array(string)])
  .optional();

const RecordsQuery = z.object({
  index: string.optional(),
  group: string.optional().describe('Without it, the group null'),
  limit: wholeParam(1).describe('Default 100; at most 10,000'),
  reverse: flagParam,
  after: string.optional().describe('The cursor of the previous page'),
  collection: string.optional().describe('With ids, in place of an index'),
  ids: listParam.describe('Separated by commas'),
  include: listParam.describe('ref and refs fields, separated by commas'),
});

const Page = named('RecordPage', {
  seq: z.number(),
  rows: z.array(named('Row', { id: string, record: jsonObject })),
  more: z.boolean(),
  cursor: string.nullable(),
  included: z.record(string, z.record(string, jsonObject)).optional(),
}) satisfies z.ZodType<RecordPage<JsonObject>>;

@ApiTags('streams')
@ApiHeader({ name: 'Turnback-Device', required: false })
@Controller('v1')
@Allow('user')
export class RecordsController {
  constructor(private readonly records: Records) {}

  @Get('streams/:stream/records')
  @Responds('A page of records, by index or by ids', Page)
  page(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @ValidQuery(RecordsQuery) query: z.infer<typeof RecordsQuery>,
  ) {
    return this.records.page(who, stream, query);
  }
}
