/** Finding one's way on the conversation screen. */
import { openApp } from './browser.js';

export const button = (within, name) => within.getByRole('button', { name, exact: true });
export const tab = (page, name) => page.getByRole('tab', { name });
export const card = (page, name) => page.getByRole('article', { name });
export const question = (page) => page.getByRole('alertdialog');

/** The app, with one of the user's sessions open. */
export const openConversation = (user, device, id) =>
  openApp(user, device, `#/sessions/${user.stream}/all/${id}`);
