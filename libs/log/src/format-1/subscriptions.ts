/** Where each durable subscription has got to in the feed of all streams, and which node runs it. */
export const SUBSCRIPTIONS = `
create table turnback.subscriptions (
  name text collate "C" primary key,
  -- Null before the first event.
  position text,
  holder text,
  held_until timestamptz
) with (fillfactor = 50)`;
