/** The positions of projections, and the table that `mirror` fills. */
export const PROJECTIONS = `
create table turnback.projections (
  stream text collate "C" not null,
  name text collate "C" not null,
  -- The last event that it was given. A hash that is not the log's makes it start the stream again.
  seq bigint not null,
  hash text not null,
  -- The stream's latest erasure when it last started, or 0.
  baseline bigint not null,
  -- The version of the kind whose shape it was given. A newer one makes it start the stream again.
  version integer not null default 1,
  primary key (stream, name)
) with (fillfactor = 50);

create table turnback.records (
  stream text collate "C" not null,
  collection text collate "C" not null,
  id text collate "C" not null,
  record jsonb not null,
  primary key (stream, collection, id)
);

-- ANALYZE copies sample values into the catalogue, where erasure could not reach them.
alter table turnback.records alter record set statistics 0;
`;
