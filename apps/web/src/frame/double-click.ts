/**
 * Makes a double click on a button or a link one click. The second would repeat the action, or land on whatever
 * has taken the first one's place. A control that is meant to be pressed in quick succession has `data-repeats`.
 */
export function ignoreSecondClicks(): void {
  let isMouse = true;
  let clicked: Element | null = null;
  addEventListener('pointerdown', ({ pointerType }) => (isMouse = pointerType === 'mouse'), true);

  function ignore(event: MouseEvent) {
    const control = (event.target as Element).closest('button, a, [role=menuitem]');
    // Two quick taps count as a double click even on neighbouring controls, where both are meant.
    const isSecond = event.detail > 1 && (isMouse || control === clicked);
    if (event.type === 'click') clicked = control;
    if (!isSecond || !control || control.hasAttribute('data-repeats')) return;
    event.preventDefault();
    event.stopPropagation();
  }
  // The press is ignored too, or it would take back the focus that the first click has moved.
  for (const type of ['mousedown', 'click'] as const) addEventListener(type, ignore, true);
}
