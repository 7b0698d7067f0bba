/** Where each durable subscription has got to in the feed of all streams, and which node runs it. */
export const SUBSCRIPTIONS = `
create table turnback.subscriptions (
  name text collate "C" primary key,
  -- A cursor for each kind that it has asked for, and under "*" one for all the others.
  positions jsonb not null,
  holder text,
  held_until timestamptz
) with (fillfactor = 50)`;
