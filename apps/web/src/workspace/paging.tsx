import { CloudOff } from 'lucide-react';
import { useStatus } from '#react';
import { me } from '../account/account.js';
import { Button, Notice } from '../ui/index.js';
import type { Feed } from './feed.js';

/** The old end of a list of cards: the way to earlier ones, or why they can't be had. */
export function Earlier({ feed: { more, problem, loadMore } }: { readonly feed: Feed }) {
  const { connection } = useStatus(me().client);
  if (problem && connection === 'offline')
    return <Notice icon={CloudOff}>This loads once you are connected.</Notice>;
  if (problem) {
    return (
      <Notice tone="danger" action={<Button onClick={loadMore}>Try again</Button>}>
        {problem}
      </Notice>
    );
  }
  return (
    more && (
      <Button look="quiet" onClick={loadMore}>
        Show earlier
      </Button>
    )
  );
}
