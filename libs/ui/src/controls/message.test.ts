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
  for (const detail of [
    'There is no stream space:a',
    "A viewer can't add blobs to space:a",
    'space:a was closed before the server answered',
    'Event 7 has already been taken back',
    "Event 7, session.pin, can't be undone",
    'A credential may make 50 requests a second',
    'The server is shutting down; send the same request again',
  ])
    expect(messageOf(detail)).not.toMatch(/stream|blob|space:|event|credential|request/i);
  expect(messageOf(`A stream is named ${STREAM_RULE}`)).toMatch(/^A name takes up to 128/);
});
