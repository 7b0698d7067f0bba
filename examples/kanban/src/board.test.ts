import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testStream } from 'turnback/testing';
import { board } from './board.js';

// Each `run` also checks that undo restores, redo repeats and replay agrees.
void test('clearing a lane is one step to undo', () => {
  const stream = testStream(board);
  for (const title of ['One', 'Two']) stream.run('card.add', { title });
  stream.run('lane.clear', { lane: 'To do' });
  assert.deepEqual(stream.state.cards, {});
  stream.run('history.undo');
  assert.equal(Object.keys(stream.state.cards).length, 2);
});

void test('undo leaves a card that someone else has moved since', () => {
  const stream = testStream(board);
  stream.run('member.set', { user: 'bob', role: 'editor' });
  const [{ command: id }] = stream.run('card.add', { title: 'One' });
  stream.run('card.move', { id, lane: 'Doing' });
  stream.run('card.move', { id, lane: 'Done' }, { actor: 'bob' });
  assert.equal(stream.run('history.undo')[0].outcome, 'failed');
  assert.equal(stream.state.cards[id].lane, 'Done');
});
