import type { Command } from 'commander';
import type { Event } from '#engine';
import { connect } from '#local/connect';
import { usageFailure } from '#local/failure';
import { integer } from '#cli-kit/arguments';
import { headline, localTime, skips } from '#cli-kit/events';
import { printResult, printMessage } from '#cli-kit/output';
import { style } from '#cli-kit/text';

export function define(command: Command): void {
  command
    .argument('[stream]', 'such as notes:team (default: your home stream)')
    .option(
      '--after <seq>',
      'start after this event; 0 is the whole log (default: now)',
      integer('--after', 0),
    )
    .action(watch);
}

/** Runs until it is interrupted, or may no longer read the stream. Across a reconnect it misses nothing. */
async function watch(name: string | undefined, { after }: { after?: number }): Promise<void> {
  const [server, { createClient }] = await Promise.all([connect({ device: 'cli' }), import('#client')]);
  const client = createClient(server.options);
  try {
    // A wrong address or token fails here. A later outage is retried.
    const { home } = await client.rest.me();
    if (!name && !home) throw usageFailure('Name a stream: this server gives you no home stream.');
    const stream = client.open(name ?? home);
    await stream.synced();
    const events = stream.follow(after ?? stream.seq);
    printMessage(`Watching ${stream.name}. Ctrl+C stops.`);
    let wasOnline = true;
    await new Promise((_, reject) => {
      events.subscribe({ next: show, error: reject });
      client.status$.subscribe(({ connection, error }) => {
        if (connection === 'unauthorized') return reject(error);
        if (connection === 'closed' || wasOnline === (connection === 'online')) return;
        wasOnline = !wasOnline;
        printMessage(wasOnline ? 'Connected again.' : 'Lost the server; trying again.');
      });
    });
  } finally {
    await client.close();
  }
}

function show(event: Event): void {
  const { seq, at, actor, device } = event;
  const origin = event.hidden ? '' : `  ${localTime(at)}  ${actor}${device ? ` (${device})` : ''}`;
  const lead = style.dim(String(seq).padStart(5) + origin);
  printResult(event, () => [`${lead}  ${headline(event)}`, ...skips(event)]);
}
