/** Codes that stand for a grant, and can be redeemed once, on any node. Only their hashes are stored. */
import { hash, randomBytes } from 'node:crypto';
import type { Log } from '#log';

export class OneTimeCodes<Grant> {
  /** A code made for one `purpose` is unknown to the others. */
  constructor(
    private readonly log: Log,
    private readonly purpose = '',
  ) {}

  async issue(grant: Grant, until: Date): Promise<string> {
    const { db } = this.log;
    const code = randomBytes(24).toString('base64url');
    await db.deleteFrom('turnback.sign_in_codes').where('expires_at', '<', new Date()).execute();
    await db
      .insertInto('turnback.sign_in_codes')
      .values({ hash: this.keyOf(code), expires_at: until, grant_json: JSON.stringify(grant) })
      .execute();
    return code;
  }

  /** Undefined if the code is unknown, used or expired. */
  async redeem(code: string): Promise<Grant | undefined> {
    const row = await this.log.db
      .deleteFrom('turnback.sign_in_codes')
      .where('hash', '=', this.keyOf(code))
      .where('expires_at', '>', new Date())
      .returning('grant_json')
      .executeTakeFirst();
    return row && (JSON.parse(row.grant_json) as Grant);
  }

  private keyOf(code: string): string {
    return this.purpose + hash('sha256', code);
  }
}
