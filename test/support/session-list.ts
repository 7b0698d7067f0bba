/** The session list as a person sees and works it. */
import { until } from './browser.js';

/** Makes a session for each title, whose id is its title too. */
export async function withSessions(user, ...titles) {
  for (const title of titles) await user.run('session.create', { id: title, title });
  return user;
}

const list = (page) => page.getByRole('list', { name: 'Sessions' });

export const row = (page, title) =>
  list(page)
    .getByRole('listitem')
    .filter({ has: page.getByText(title, { exact: true }) });

/** Waits until the list shows just these titles. */
export const shows = (page, titles) => until(() => list(page).locator('.title').allTextContents(), titles);

export const button = (within, name) => within.getByRole('button', { name, exact: true });

export const toasts = (page) => page.locator('[data-sonner-toast][data-removed=false]');

/** Keeps toasts from timing out, however slow the machine: their clocks stand still in a hidden page. */
export const keepToasts = (page) =>
  page.evaluate(() => void Object.defineProperty(document, 'hidden', { value: true }));

/** A closed menu or dialog hands the focus back in a timer, which must not come between a focus and its key. */
const focusSettled = (page) =>
  page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));

/** Picks an item of a row's menu. */
export async function pick(page, title, item) {
  await button(row(page, title), 'More actions').click();
  await page.getByRole('menuitem', { name: item, exact: true }).click();
  await page.getByRole('menu').waitFor({ state: 'detached' });
  await focusSettled(page);
}

/** Presses a key with the focus on a row. */
export async function pressOn(page, title, key) {
  await focusSettled(page);
  await row(page, title).getByRole('link').press(key);
}

/** Fills in the dialog that asks for one line. */
export async function answer(page, text) {
  const field = page.getByRole('dialog').getByRole('textbox');
  await field.fill(text);
  await field.press('Enter');
  await focusSettled(page);
}

/** Waits until the server holds this value in a field of a session. */
export const saved = (user, id, field, value) =>
  until(async () => (await user.state()).sessions[id][field], value);
