import { useEffect, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { createClient, type Moved } from 'turnback/client';
import { useHistory, useStatus, useStream, useUndoShortcuts } from 'turnback/react';
import { board, LANES, TEAM_BOARD, type Card } from '../src/board.js';

// The cookie says who the user is, so any word will do as the token.
const client = createClient({ url: `${location.origin}/turnback`, getToken: () => 'cookie' });
const team = client.open(TEAM_BOARD, board);

function Lane({ lane }: { lane: Card['lane'] }) {
  const cards = useStream(team, (state) => state.cards) ?? {};
  const mine = Object.entries(cards)
    .filter(([, card]) => card.lane === lane)
    .sort(([, a], [, b]) => a.addedAt.localeCompare(b.addedAt));
  return (
    <section aria-label={lane}>
      <h2>{lane}</h2>
      <ul>
        {mine.map(([id, { title }]) => (
          <li key={id}>
            <span>{title}</span>
            <select
              aria-label={`Lane of ${title}`}
              value={lane}
              onChange={({ target }) => void team.run('card.move', { id, lane: LANES[target.selectedIndex] })}
            >
              {LANES.map((each) => (
                <option key={each}>{each}</option>
              ))}
            </select>
          </li>
        ))}
      </ul>
      <button disabled={!mine.length} onClick={() => void team.run('lane.clear', { lane })}>
        Clear
      </button>
    </section>
  );
}

function Board() {
  const { nextUndo, nextRedo } = useHistory(team);
  const [notice, setNotice] = useState('');
  const report = (move: Promise<Moved>) =>
    void move.then(
      ({ skipped }) => setNotice(skipped.length ? 'Cards that changed since were left as they are.' : ''),
      () => {},
    );
  useUndoShortcuts(team, { onMove: report });
  useEffect(() => {
    const refusals = client.refusals$.subscribe(({ error }) => setNotice(error.detail));
    return () => refusals.unsubscribe();
  }, []);

  return (
    <>
      <header>
        <form action={(form) => void team.run('card.add', { title: form.get('title') as string })}>
          <input name="title" aria-label="New card" placeholder="New card" required />
          <button>Add</button>
        </form>
        <button disabled={!nextUndo} title={nextUndo?.label} onClick={() => report(team.undo())}>
          Undo
        </button>
        <button disabled={!nextRedo} title={nextRedo?.label} onClick={() => report(team.redo())}>
          Redo
        </button>
      </header>
      <p role="status">{notice}</p>
      <main>
        {LANES.map((lane) => (
          <Lane key={lane} lane={lane} />
        ))}
      </main>
    </>
  );
}

async function signIn(form: FormData) {
  await fetch('/sign-in', {
    method: 'POST',
    body: new URLSearchParams({ user: form.get('user') as string }),
  });
  client.wake();
}

function App() {
  const { connection, identity } = useStatus(client);
  if (connection !== 'unauthorized') return identity && <Board />;
  return (
    <form action={signIn}>
      <input name="user" aria-label="Your name" placeholder="Your name" required />
      <button>Sign in</button>
    </form>
  );
}

createRoot(document.getElementById('app')!).render(<App />);
