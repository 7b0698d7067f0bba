/** The server words its refusals for programmers. These are the same for people who don't know the protocol. */
const REWORDINGS: readonly (readonly [RegExp, string])[] = [
  [/^A stream is named .*/, 'A name takes up to 128 of the letters A to Z, digits, “.”, “_” and “-”'],
  [/^The name \w+:(\S+) is taken$/, 'The name “$1” is taken'],
  [/^There is no stream (\w+):\S+, or you are not.*/, 'This $1 doesn’t exist, or you are not a member of it'],
  [/^There is no stream (\w+):\S+$/, 'This $1 doesn’t exist'],
  [/^A viewer can't add blobs to (\w+):\S+$/, 'You can view this $1, but not add files to it'],
  [/^(\w+):\S+ was closed before the server answered$/, 'This $1 was closed before the server answered'],
  [/^You can view (\w+):\S+, but/, 'You can view this $1, but'],
  [/^Only an owner of (\w+):\S+ may run .*/, 'Only an owner of this $1 may do that'],
  [/^Only an owner of (\w+):\S+ may force .*/, 'Only an owner of this $1 may force it'],
  [/^You may not run \S+, so you can't revert .*/, 'Your role no longer allows that'],
  [/^\S+ needs the server, which can't be reached$/, 'This needs the server, which can’t be reached'],
  [/^Can't reach http.*/s, 'The server can’t be reached'],
  [/^Nothing to (un|re)do: the entry .*/, 'It was already $1done, or has left the history'],
  [/^Can't (undo|redo|revert) \S+ \(event \d+\): /, ''],
  [
    /^\S+ holds no blob .*/,
    'The server doesn’t have that file: it was pruned or erased, or is not uploaded yet',
  ],
  [/^(Event \d+|All before event \d+) was erased.*/, 'An admin has erased it'],
  [/^Event \d+ has already been taken back$/, 'It has already been taken back'],
  [/^Event \d+,? (\S+ can't be undone|changed nothing that can be restored)$/, 'It can’t be undone'],
  [/^Event \d+ was made under version .*/, 'It was made by an older version, and can no longer be undone'],
  [/^A credential may make .*/, 'Too much was sent at once. Try again in a moment'],
  [/; send the same request again$/, '. Try again in a moment'],
  [
    /^(The patch doesn't apply: .*|\S+ no longer holds the expected value)$/,
    'It was changed on another device',
  ],
  [/^A command may (hold|be) at most 1 MiB.*/, 'It is too long: the most is 1 MiB'],
];

/** The message of anything that was thrown, in plain words. */
export function messageOf(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return REWORDINGS.reduce((text, [pattern, plain]) => text.replace(pattern, plain), message);
}
