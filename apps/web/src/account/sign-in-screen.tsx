import { useState } from 'react';
import { Button, Notice, useStore } from '../ui/index.js';
import { attempt, signIn } from './sign-in.js';

export function SignInScreen() {
  const { busy, problem } = useStore(attempt);
  const [text, setText] = useState('');
  return (
    <main className="gate">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          void signIn(text);
        }}
      >
        <img src="icon.svg" alt="" width={40} height={40} />
        <h1>{busy ? 'Signing in…' : 'Sign in to Turnback'}</h1>
        {problem && <Notice tone="danger">{problem}</Notice>}
        <p className="muted">
          Get a new link from <code>turnback pair</code> in a terminal, or from “Pair a device” on a device
          that is signed in.
        </p>
        <label className="field">
          <span>Link or token</span>
          <input
            className="input"
            autoComplete="off"
            autoCapitalize="none"
            spellCheck={false}
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        </label>
        <Button type="submit" look="primary" disabled={busy || !text.trim()}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
