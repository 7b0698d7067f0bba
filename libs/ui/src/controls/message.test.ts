import { testStream } from 'turnback/testing';
import { STREAM_RULE } from '#protocol';
import { notesKind } from '../../../../test/support/notes-kind.js';
import { messageOf } from './message.js';

test('the engine’s refusals are shown without the protocol’s words', () => {
  const stream = testStream(notesKind());
  stream.run('member.set', { user: 'vera', role: 'viewer' });
  stream.run('member.set', { user: 'bob', role: 'editor' });
  stream.run('set', { notes: { a: {} } });
  const shown = (...command) => messageOf(new Error(stream.refusal(...command).detail));
  const share = ['member.set', { user: 'eve', role: 'owner' }];
  expect([
    shown(...share, { actor: 'eve' }),
    shown(...share, { actor: 'vera' }),
    shown(...share, { actor: 'bob' }),
    shown('history.undo', { entry: 'x' }),
    shown('set', { notes: {} }, { expect: [{ path: '/notes/a' }] }),
  ]).toEqual([
    'This notes doesn’t exist, or you are not a member of it',
    'You can view this notes, but not change it',
    'Only an owner of this notes may do that',
    'It was already undone, or has left the history',
    'It was changed on another device',
  ]);
  expect(messageOf(`notes:a holds no blob ${'0'.repeat(64)}`)).toMatch(/^The server doesn’t have that file/);
  expect(messageOf(`A stream is named ${STREAM_RULE}`)).toMatch(/^A name takes up to 128/);
});
