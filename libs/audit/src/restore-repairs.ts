/** Works out what must be revoked or erased again after a restore, from the revocations that the log has lost. */
import { whoOf, type Model, type Role } from '#engine';
import type { Log } from '#log';
import { SYSTEM_STREAM } from '#log/cluster/system-head';
import { isPseudonym, newPseudonym } from '#log/names';
import { isSettled } from './lost-erasure.js';
import type { Revocation } from './revocations.js';

export interface RestoreRepairs {
  /** The commands that take access away again, in order. */
  readonly commands: {
    stream: string;
    type: string;
    args:
      { id: string; pseudonym?: string } | { user: string; role: Role | null; groups?: readonly string[] };
  }[];
  /** The streams whose erased events are back, and must be withheld. */
  readonly erased: { stream: string; erasedAt: string }[];
}

const RANKS = [null, 'viewer', 'editor', 'owner'];

export async function restoreRepairs(log: Log, lost: readonly Revocation[]): Promise<RestoreRepairs> {
  const { commands, erased }: RestoreRepairs = { commands: [], erased: [] };
  let loaded: Model | undefined;
  const system = async () => {
    if (loaded) return loaded;
    const head = await log.reader.head(SYSTEM_STREAM);
    return (loaded = (await log.load(SYSTEM_STREAM, head, head.seq)).model);
  };
  for (const { stream, type, at, tokens, user, createdAt, role, groups, erasedId } of lost) {
    if (type === 'user.erased') {
      const [name] = (await log.names.lookUp([erasedId ?? ''])).values();
      if (name && !isPseudonym(name))
        commands.push({ stream, type: 'user.erase', args: { id: name, pseudonym: newPseudonym() } });
      continue;
    }
    if (tokens) {
      const held = await system();
      // Signing out doesn't revoke the tokens that a token issued.
      const ending = type === 'token.surrender' ? type : 'token.revoke';
      for (const id of tokens)
        if (held.get('tokens', id)) commands.push({ stream, type: ending, args: { id } });
      if (user && held.get('users', user)?.createdAt === createdAt)
        commands.push({ stream, type, args: { id: user } });
      continue;
    }
    const first = log.db
      .selectFrom('turnback.events')
      .select('at')
      .where('stream', '=', stream)
      .where('seq', '=', '1');
    const made = (await first.executeTakeFirst())?.at;
    // A stream that was created later is a different one with the same name.
    if (!made || made > at) continue;
    if (!user) {
      if (!isSettled(await system(), stream, at)) erased.push({ stream, erasedAt: at });
      continue;
    }
    const member = await log.db
      .selectFrom('turnback.members')
      .select('role')
      .where('member', '=', user)
      .where('stream', '=', stream)
      .executeTakeFirst();
    if (!member) continue;
    if (groups && role !== null) {
      const head = await log.reader.head(stream);
      const held = whoOf((await log.load(stream, head, head.seq)).model, user).groups;
      const kept = held.filter((group) => groups.includes(group));
      if (kept.length < held.length)
        commands.push({ stream, type, args: { user, role: member.role, groups: kept } });
    }
    if (role !== undefined && RANKS.indexOf(member.role) > RANKS.indexOf(role))
      commands.push({ stream, type, args: { user, role } });
  }
  return { commands, erased };
}
