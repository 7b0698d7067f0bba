import { onlyReads } from './shell-words.js';

test.each([
  'sleep 30 && tail -n 20 dev.log',
  'cd src; grep -rn "a > b; rm c" . 2>/dev/null | head',
  "git log --format='%h (%an)' 2>&1\ngit status",
])('%s only reads', (command) => expect(onlyReads(command)).toBe(true));

test.each([
  '',
  'npm test',
  'cat a > b',
  'echo a >/dev/null.txt',
  'ls; rm a',
  'sleep 1 & make',
  'echo "$(make)"',
  'echo `make`',
  'diff a <(make)',
  'git diff --output=a.patch',
  'git stash',
  'catalog',
  'echo \\" > a \\"',
  "ls # it's\nrm a # it's",
])('%s may write', (command) => expect(onlyReads(command)).toBe(false));
