import { Observable } from 'rxjs';
import type { Event } from '#engine';
import { isTransient, PAGE, TurnbackError } from '#protocol';
import type { Channel } from './channel.js';
import type { Rest } from './rest.js';

const RETRY_MS = 1000;

/** Every event after a `seq`, in order. What the socket skips, as a snapshot does, is read over REST. */
export function follow(channel: Channel, rest: Rest, after: number): Observable<Event> {
  return new Observable((subscriber) => {
    if (channel.partial) throw new TurnbackError('invalid', 'follow needs a stream that is loaded whole');
    let seq = after;
    let head = 0;
    let reading = false;
    const emit = (event: Event) => {
      if (event.seq !== seq + 1) return;
      seq = event.seq;
      subscriber.next(event);
    };
    const fillGap = () => {
      const { sync } = channel;
      if (reading || subscriber.closed || !sync?.live) return;
      if (sync.error) return subscriber.error(sync.error);
      const now = sync.replica.cursor.seq;
      // A database restored from a backup has a shorter log, whose next events reuse numbers already seen.
      if (now < head) seq = Math.min(seq, now);
      head = now;
      if (now <= seq) return;
      reading = true;
      const again = () => {
        reading = false;
        fillGap();
      };
      rest.events(channel.stream, { after: seq, limit: PAGE.most }).then(
        (events) => {
          events.forEach(emit);
          setTimeout(again, events.length ? 0 : RETRY_MS);
        },
        (error: TurnbackError) =>
          isTransient(error.code) ? setTimeout(again, RETRY_MS) : subscriber.error(error),
      );
    };
    subscriber.add(channel.events.subscribe(emit));
    subscriber.add(channel.changes.subscribe({ next: fillGap, complete: () => subscriber.complete() }));
    fillGap();
  });
}
