/** The index of words for auditors' searches. It is filled in the background, and no commit touches it. */
export const SEARCH = `
-- One row for each run of events in the feed: those after the previous row's last, up to its own.
create table turnback.search_blocks (
  block integer primary key,
  -- Cursors of the feed.
  after_cursor text not null,
  last_cursor text not null,
  earliest text collate "C" not null,
  latest text collate "C" not null,
  -- A word's positions are the places in the run of the events that have it.
  words tsvector not null
);

-- ANALYZE copies sample values into the catalogue, where erasure could not reach them.
alter table turnback.search_blocks alter words set statistics 0;

-- The actors, devices and types of the indexed events, as their envelopes have them.
create table turnback.search_values (
  field text not null,
  value text collate "C" not null,
  primary key (field, value)
);
`;
