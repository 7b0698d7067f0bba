const RESERVED: readonly (readonly [bindings: RegExp, purpose: string])[] = [
  [/^(Shift\+)?(Tab|Enter|Space|Escape|Home|End|Arrow\w+|Page(Up|Down))$/i, 'moving about'],
  [/^Mod\+(Shift\+)?([ACVX]|Enter|Home|End|Arrow\w+)$/i, 'editing text'],
  [/^((Mod|Alt|Shift)\+)*(Backspace|Delete|Insert)$|^Alt\+(Shift\+)?Arrow(Left|Right)$/i, 'editing text'],
  [/^Mod\+(Shift\+)?([FLNPQRTW\d=+\-[\]]|Tab|Page(Up|Down))$|^Mod\+Shift\+[IJ]$/i, 'the browser'],
  [/^((Mod|Alt|Shift)\+)*(F4|F5|F6|F11|F12)$|^Alt\+(Tab|Home)$/i, 'the browser'],
];

/** What a binding is needed for, if no shortcut may take it. */
export function reservedFor(binding: string): string | undefined {
  return RESERVED.find(([bindings]) => bindings.test(binding.replace(/^(Ctrl|Cmd)\+/i, 'Mod+')))?.[1];
}
