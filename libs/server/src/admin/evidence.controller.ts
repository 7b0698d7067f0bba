import { randomUUID } from 'node:crypto';
import { open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable, pipeline } from 'node:stream';
import { constants, createGzip } from 'node:zlib';
import { Body, Controller, Get, Inject, Param, Post, Query, Res } from '@nestjs/common';
import { ApiProduces, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { dump, exportLog, newEpoch, verifyAside, type Verdict } from '#audit';
import { Log } from '#log';
import { TurnbackError } from '#protocol';
import { Allow, Who } from '../auth/access.js';
import type { Principal } from '../auth/authenticator.js';
import { logFault } from '../background.js';
import { Valid } from '../http/valid.pipe.js';
import { OPTIONS, type Options } from '../options.js';
import { Actions } from './actions.js';
import { pageOf } from './directory.controller.js';
import { Manifests } from './manifests.js';
import { PageQuery, StreamsRequest } from './requests.js';
import { Gives, GivesPage, ManifestInfo, SignedManifest, Verification } from './shapes.js';

/** What can be carried away and checked: manifests, exports and backups. */
@ApiTags('admin')
@Controller('v1/admin')
@Allow('admin', 'auditor')
export class EvidenceController {
  constructor(
    private readonly log: Log,
    private readonly manifests: Manifests,
    private readonly actions: Actions,
    @Inject(OPTIONS) private readonly options: Options,
  ) {}

  @Get('key')
  @Gives('The public key of manifests, as {key}: SPKI in base64')
  key() {
    return { key: this.manifests.signer.publicKey };
  }

  @Get('manifests')
  @GivesPage('The manifests that this node keeps, oldest first', 'manifests', ManifestInfo)
  list(@Query(Valid) query: PageQuery) {
    const { page, cursor } = pageOf(this.manifests.signer.ids(), (id) => id, query);
    return { manifests: page.map((id) => ({ id })), cursor };
  }

  @Get('manifests/:id')
  @Gives('A kept manifest, by its id or as “latest”', SignedManifest)
  manifest(@Param('id') id: string) {
    const manifest = this.manifests.signer.read(id === 'latest' ? undefined : id);
    if (!manifest) throw new TurnbackError('not_found', `There is no manifest ${id}`);
    return manifest;
  }

  @Post('manifests')
  @Gives('Sign the heads as they are now', SignedManifest)
  async sign() {
    return (await this.manifests.sign()).manifest;
  }

  @Post('export')
  @Gives('The signed manifest and every event up to it, as JSON Lines')
  @ApiProduces('application/jsonl')
  async export(@Who() who: Principal, @Body(Valid) request: StreamsRequest, @Res() reply: FastifyReply) {
    const streams = request.streams?.length ? request.streams : undefined;
    await this.actions.record(who, 'admin.export', `Exported ${streams ? 'some streams' : 'the log'}`, {
      streams,
    });
    await reply.type('application/jsonl; charset=utf-8').send(this.flowOf(await this.exported(streams)));
  }

  @Post('verify')
  @Gives(
    'Export and verify in one step. An auditor who must not trust this server verifies offline',
    Verification,
  )
  async verify(@Body(Valid) { streams }: StreamsRequest): Promise<Verdict> {
    const path = join(this.options.home ?? tmpdir(), `verify-${randomUUID()}`);
    const file = await open(path, 'wx+', 0o600);
    try {
      // Without a name, it can't outlive a crash and keep what is later erased.
      await rm(path);
      for await (const text of await this.exported(streams?.length ? streams : undefined))
        await file.appendFile(text);
      const { size } = await file.stat();
      return await verifyAside(
        { path: 'The log', fd: file.fd, size },
        { key: this.manifests.signer.publicKey },
      );
    } finally {
      await file.close();
    }
  }

  @Post('backup')
  @Allow('admin')
  @Gives('Every table and the home folder’s keys, as of one moment')
  @ApiProduces('application/gzip')
  async backup(@Who() who: Principal, @Res() reply: FastifyReply) {
    await this.actions.record(who, 'admin.backup', 'Took a backup');
    const { database, home } = this.options;
    const text = this.flowOf(dump(this.log.db, database.embedded, home));
    await reply
      .type('application/gzip')
      .send(pipeline(text, createGzip({ level: constants.Z_BEST_SPEED }), () => {}));
  }

  @Post('restores')
  @Allow('admin')
  @Gives(
    'Record that the database was put back by other means, so that its heads are signed again',
    SignedManifest,
  )
  async restored(@Who() who: Principal) {
    await this.log.db.transaction().execute(newEpoch);
    await this.manifests.recordRestore(who);
    return this.sign();
  }

  private async exported(streams: readonly string[] | undefined) {
    return exportLog(this.log, this.manifests.signer, await this.manifests.sign(), streams);
  }

  /** A failure half way breaks the connection, so the download never looks complete. */
  private flowOf(text: AsyncGenerator<string>): Readable {
    return Readable.from(text, { highWaterMark: 2 }).on('error', (error) => {
      logFault(this.options.logger, 'A download was cut short', error);
    });
  }
}
