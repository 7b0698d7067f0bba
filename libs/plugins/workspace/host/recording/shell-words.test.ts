import { onlyReads, writesOnce } from './shell-words.js';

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

test.each([
  ['git checkout .', true],
  ['cd src && git checkout v1 -- a.js', true],
  ['git checkout main', false],
  ['cp a b && cp c b', false],
  ['git restore . && make', false],
  ['cp a b && sleep 5 && rm b', false],
])('whether %s writes each file once is %s', (command, is) => expect(writesOnce(command)).toBe(is));
