import { reservedFor } from './reserved.js';

test.each([
  ['editing text', 'Mod+V Mod+Shift+V ctrl+c Cmd+X Mod+A Mod+Backspace Shift+Insert Mod+ArrowLeft Mod+Enter'],
  ['the browser', 'Mod+W Mod+T Mod+Shift+T Mod+R Mod+L Mod+F Mod+1 Mod++ Mod+- F5 Mod+F5 F12'],
  ['moving about', 'Tab Shift+Tab Enter Space PageDown'],
  [undefined, 'Mod+Z Mod+Shift+Z Mod+Y Mod+U Alt+V V Shift+N F2 Alt+ArrowUp ?'],
])('keys that are needed for %s', (purpose, bindings) => {
  for (const binding of bindings.split(' '))
    expect([binding, reservedFor(binding)]).toEqual([binding, purpose]);
});
