import { EMPTY, Subject, firstValueFrom, merge, takeUntil, timer, type Observable } from 'rxjs';
import { feedPage, type FeedEntry } from '#audit';
import type { Log } from '#log';

const PAGE = 500;
/** How soon another node's events are noticed. This node's own wake the reader. */
const POLL_MS = 250;
/** Lets a busy node's commits gather, so that the feed is not read once for each. */
const GATHER_MS = 10;

/** One reader of the feed of all streams. */
export class Tail {
  stopped = false;
  private readonly stopping = new Subject<void>();
  private readonly watching;
  private stirred = true;
  private behind = true;

  constructor(
    private readonly log: Log,
    private readonly commits: Observable<unknown>,
  ) {
    this.watching = commits.subscribe(() => (this.stirred = true));
  }

  /** The events after a position. If there were few last time, it first waits a little for more. */
  async next(position: string): Promise<FeedEntry[]> {
    if (!this.behind) {
      if (!this.stirred) await this.pause(POLL_MS, this.commits);
      await this.pause(GATHER_MS);
    }
    if (this.stopped) return [];
    this.stirred = false;
    const page = await feedPage(this.log, position, PAGE);
    this.behind = page.length === PAGE;
    return page;
  }

  /** Waits, but not past `stop` or `until`. */
  async pause(ms: number, until: Observable<unknown> = EMPTY): Promise<void> {
    if (this.stopped) return;
    await firstValueFrom(merge(timer(ms), until).pipe(takeUntil(this.stopping)), { defaultValue: 0 });
  }

  stop(): void {
    this.stopped = true;
    this.watching.unsubscribe();
    this.stopping.next();
  }
}
