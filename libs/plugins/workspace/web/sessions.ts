/** A conversation's session, which is in the space that is shown or in the user's own. */
import { useStream } from 'turnback/react';
import { homeName, hrefTo, openSpace, useSpace } from '../../sessions/web/index.js';

/** The address and the title of each of these conversations' sessions. A rename changes only that title. */
export function useSessions(
  ids: readonly string[],
): Record<string, { href: string; title: string } | undefined> {
  const useFound = (space: ReturnType<typeof useSpace>) =>
    useStream(space, ({ sessions }) => ids.map((id) => sessions[id]?.title))?.flatMap((title, at) =>
      title === undefined
        ? []
        : [[ids[at]!, { title, href: hrefTo({ space: space.name, view: 'all', open: ids[at] }) }] as const],
    ) ?? [];
  return Object.fromEntries([...useFound(openSpace(homeName())), ...useFound(useSpace())]);
}

/** A conversation's title now, if this user has its session. */
export const useTitle = (id?: string | null): string | undefined =>
  useSessions(id ? [id] : [])[id ?? '']?.title;
