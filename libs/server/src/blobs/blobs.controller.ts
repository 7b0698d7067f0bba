import { Readable } from 'node:stream';
import { Controller, Get, Param, Post, Put, Req, Res } from '@nestjs/common';
import { ApiBody, ApiConsumes, ApiProduces, ApiTags } from '@nestjs/swagger';
import type { z } from 'zod';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { isSha256, matching } from '#protocol/checks';
import type { HeldBlob } from '#log/blobs/content';
import { BLOB_TOO_LARGE, CHUNK_BYTES } from '#log/blobs/upload';
import { BLOB_LIMITS, TurnbackError } from '#protocol';
import { blobHead, readBatch, type BatchBlob } from '#protocol/blob-batch';
import { Allow, Who } from '../auth/access.js';
import type { Principal } from '../auth/authenticator.js';
import { noSuchBlob } from '../dispatch/commit-batch.js';
import { Unparsed, bodyOf } from '../http/raw-body.js';
import { Responds, ValidBody, named } from '../http/route.js';
import { UserLimits } from '../limits/user-limits.js';
import { Blobs, type StreamBlobs } from './blobs.js';

const BYTES = 'application/octet-stream';
const BINARY = { schema: { type: 'string', format: 'binary' } };
const BATCH_TOO_LARGE = `A batch may hold at most ${BLOB_LIMITS.batchBlobs} blobs and ${BLOB_LIMITS.batchBytes} bytes`;

const Hashes = named('Hashes', {
  hashes: matching<string[]>(
    (list) => Array.isArray(list) && list.length <= BLOB_LIMITS.batchBlobs && list.every(isSha256),
    `a list of at most ${BLOB_LIMITS.batchBlobs} SHA-256 hashes in lower-case hex`,
  ).meta({ type: 'array', items: { type: 'string' }, maxItems: BLOB_LIMITS.batchBlobs }),
});

function checkHash(hash: string): void {
  if (!isSha256(hash))
    throw new TurnbackError('invalid', 'A blob is named by its SHA-256, in lower-case hex');
}

/** Whatever a blob holds, a browser neither guesses its type nor runs it. */
function sendBytes(reply: FastifyReply, bytes: AsyncIterable<Uint8Array>): void {
  reply.type(BYTES).header('content-security-policy', "sandbox; default-src 'none'");
  reply.send(Readable.from(bytes, { objectMode: false }));
}

@ApiTags('blobs')
@Controller('v1/streams/:stream/blobs')
@Allow('user')
export class BlobsController {
  constructor(
    private readonly blobs: Blobs,
    private readonly userLimits: UserLimits,
  ) {}

  @Put(':sha256')
  @Unparsed()
  @Responds('Store up to 100 MiB; it stays once an event declares it')
  @ApiConsumes(BYTES)
  @ApiBody(BINARY)
  async put(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @Param('sha256') hash: string,
    @Req() request: FastifyRequest,
  ): Promise<{ hash: string }> {
    checkHash(hash);
    const blobs = await this.blobs.admit(who, stream, 'write');
    const size = Number(request.headers['content-length']);
    if (size > CHUNK_BYTES && size <= BLOB_LIMITS.bytes) await blobs.expect(hash, size);
    await blobs.put([{ hash, bytes: bodyOf(request, BLOB_LIMITS.bytes, BLOB_TOO_LARGE) }]);
    return { hash };
  }

  @Get(':sha256')
  @Allow('user', 'admin', 'auditor')
  @Responds('Read a blob that the stream holds')
  @ApiProduces(BYTES)
  async get(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @Param('sha256') hash: string,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    checkHash(hash);
    const blobs = await this.blobs.admit(who, stream, 'read');
    const { value: blob } = await blobs.read([hash]).next();
    if (!blob) throw TurnbackError.from(noSuchBlob(stream, hash));
    sendBytes(reply.header('content-length', blob.size), blob.content());
  }

  @Post('missing')
  @Responds('Which of these blobs the stream lacks, as {missing}')
  async missing(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @ValidBody(Hashes) { hashes }: z.infer<typeof Hashes>,
  ) {
    const blobs = await this.blobs.admit(who, stream, 'write');
    return { missing: await blobs.want(hashes) };
  }

  @Post('put')
  @Unparsed()
  @Responds('Store a batch of blobs, all or none')
  @ApiConsumes(BYTES)
  @ApiBody(BINARY)
  async putBatch(@Who() who: Principal, @Param('stream') stream: string, @Req() request: FastifyRequest) {
    const blobs = await this.blobs.admit(who, stream, 'write');
    return { stored: await this.userLimits.limitConcurrency(who, () => this.receiveBatch(blobs, request)) };
  }

  @Post('get')
  @Allow('user', 'admin', 'auditor')
  @Responds('Those of these blobs that the stream holds, as a batch')
  @ApiProduces(BYTES)
  async getBatch(
    @Who() who: Principal,
    @Param('stream') stream: string,
    @ValidBody(Hashes) { hashes }: z.infer<typeof Hashes>,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const blobs = await this.blobs.admit(who, stream, 'read');
    sendBytes(reply, this.batchOf(blobs.read([...new Set(hashes)])));
  }

  private async receiveBatch(blobs: StreamBlobs, request: FastifyRequest): Promise<number> {
    const pieces: Buffer[] = [];
    for await (const piece of bodyOf(request, BLOB_LIMITS.batchBytes, BATCH_TOO_LARGE)) pieces.push(piece);
    const batch: BatchBlob[] = [];
    for (const blob of readBatch(Buffer.concat(pieces))) {
      checkHash(blob.hash);
      blob.children?.forEach(checkHash);
      if (batch.push(blob) > BLOB_LIMITS.batchBlobs) throw new TurnbackError('too_large', BATCH_TOO_LARGE);
    }
    await blobs.put(batch);
    return batch.length;
  }

  private async *batchOf(blobs: AsyncIterable<HeldBlob>): AsyncGenerator<Uint8Array> {
    // Small blobs are sent together: a write for each would cost more than reading it.
    let [pieces, bytes] = [[] as Uint8Array[], 0];
    for await (const { hash, size, content, bytes: whole } of blobs) {
      pieces.push(blobHead(hash, size));
      for await (const chunk of whole ? [whole] : content()) {
        pieces.push(chunk);
        if ((bytes += chunk.length) < CHUNK_BYTES / 4) continue;
        yield Buffer.concat(pieces);
        [pieces, bytes] = [[], 0];
      }
    }
    if (pieces.length) yield Buffer.concat(pieces);
  }
}
