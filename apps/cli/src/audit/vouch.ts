import { checkChain, checkSignature, describeFault } from '#audit/check-chain';
import { begin, withExport } from '#audit/export-file';
import { Failure } from '#local/failure';
import { tell } from '../terminal/output.js';
import { count } from '../terminal/text.js';

/** Hashing takes twice as long as folding, which nobody notices up to this many events. */
const MOST_HASHED = 50_000;

/** Refuses an export whose manifest or whose events of `stream` were changed, or says that it didn't look. */
export function vouchFor(path: string, stream: string | undefined): Promise<void> {
  return withExport(path, (file) => {
    const { manifest, text } = begin(file);
    const heads = Object.entries(manifest.heads).filter(([name]) => name === (stream ?? name));
    const events = heads.reduce((sum, [, [seq]]) => sum + seq, 0);
    const short = events <= MOST_HASHED;
    const fault = checkSignature(manifest, text) ?? (short ? checkChain(file, {}, stream) : undefined);
    if (fault) throw new Failure(describeFault(file, fault), { code: 'invalid' });
    if (short) return;
    tell([
      `Not verified: the hashes of these ${count(events, 'event')} are checked only by \`turnback audit verify\`.`,
    ]);
  });
}
