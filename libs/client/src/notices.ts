import { Observable, Subject } from 'rxjs';

/** News of commands. That of a command from before a reload, which no caller awaits, is kept for the first subscriber. */
export class Notices<T> {
  private readonly live = new Subject<T>();
  private readonly unheard: T[] = [];

  readonly all$ = new Observable<T>((subscriber) => {
    for (const notice of this.unheard.splice(0)) subscriber.next(notice);
    return this.live.subscribe(subscriber);
  });

  post(notice: T, restored: boolean): void {
    if (restored && !this.live.observed) this.unheard.push(notice);
    this.live.next(notice);
  }

  end(): void {
    this.live.complete();
  }
}
