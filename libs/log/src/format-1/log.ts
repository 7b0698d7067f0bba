/** The log, and the projections that its write path keeps. */
export const LOG = String.raw`
create table turnback.meta (
  only_row boolean primary key default true check (only_row),
  -- Keys the opaque ids of names.
  salt text not null default gen_random_uuid()::text,
  -- Transaction ids mean nothing in another cluster, so a restore starts a new epoch.
  epoch integer not null default 1
);
insert into turnback.meta default values;

create table turnback.names (
  id text collate "C" primary key,
  name text not null
);

create table turnback.streams (
  stream text collate "C" primary key,
  seq bigint not null,
  hash text not null,
  -- The latest erasure's event, or 0. Every body before it is gone.
  baseline bigint not null default 0,
  wake_at text collate "C",
  -- A node that keeps losing the race for this stream reserves the next commit.
  claim text,
  claim_until timestamptz
) with (fillfactor = 50);
create index streams_due on turnback.streams (wake_at) where wake_at is not null;

create table turnback.events (
  version smallint not null,
  stream text collate "C" not null,
  seq bigint not null,
  command text collate "C" not null,
  part integer not null,
  kind text not null,
  type text collate "C" not null,
  at text collate "C" not null,
  actor text collate "C" not null,
  device text collate "C",
  credential text collate "C",
  scope text collate "C",
  depth integer,
  strict boolean not null,
  entry text collate "C",
  target bigint,
  outcome text collate "C",
  exact boolean not null,
  redoable boolean not null,
  blobs text,
  commitment text not null,
  hash text not null,
  salt text,
  body text,
  request text,
  -- Not hashed: with the transaction's id, its place in the feed of all streams.
  epoch integer not null default 1,
  xid xid8 not null default pg_current_xact_id(),
  primary key (stream, seq)
);
create unique index events_command on turnback.events (stream, command) where part = 0;
create index events_entry on turnback.events (stream, entry, seq) where entry is not null and depth is null;

-- The one change allowed: emptying the body of an event that lies before its stream's erasure.
create function turnback.guard_events() returns trigger language plpgsql as $$
declare
  emptied turnback.events;
begin
  if tg_op = 'UPDATE' then
    emptied := old;
    emptied.salt := null;
    emptied.body := null;
    emptied.request := null;
    if new is not distinct from emptied and exists (
      select from turnback.streams s
      join turnback.events e on e.stream = s.stream and e.seq = s.baseline
      where s.stream = old.stream and s.baseline > old.seq and e.type = 'stream.erase'
    ) then
      return new;
    end if;
  end if;
  raise exception 'The log is append-only: % is refused', tg_op using errcode = 'insufficient_privilege';
end $$;
create trigger no_rewrite before update on turnback.events
  for each row execute function turnback.guard_events();
create trigger no_removal before delete or truncate on turnback.events
  for each statement execute function turnback.guard_events();

create table turnback.members (
  member text collate "C" not null,
  stream text collate "C" not null,
  role text not null,
  primary key (member, stream)
);

-- How much each user has written, for the quota. Nodes add to it outside the write path.
create table turnback.written (
  actor text collate "C" primary key,
  bytes bigint not null
);

create table turnback.snapshots (
  stream text collate "C" not null,
  seq bigint not null,
  -- Gzipped JSON; its checksum shows damage.
  body bytea not null,
  primary key (stream, seq)
);
alter table turnback.snapshots alter body set storage external;

-- One group commit. Swaps each head that is as expected, inserts the winners' events, and returns
-- the losers. Both lists are records split by U+001E into fields split by U+001F, which ids and
-- JSON text never contain; an empty field is null. Heads come in name order, so nodes can't deadlock.
create function turnback.append(heads text, events text, node text) returns text[]
language plpgsql set enable_seqscan = off as $$
declare
  line text;
  h text[];
  losers text[] := '{}';
begin
  -- An answer promises that the events are on disk, whatever the database's default is.
  if current_setting('synchronous_commit') = 'off' then perform set_config('synchronous_commit', 'on', true); end if;
  foreach line in array string_to_array(heads, E'\x1e') loop
    -- stream, expected seq and hash, new seq and hash, next wake-up, changes of members, blobs declared
    h := string_to_array(line, E'\x1f', '');
    if h[8] is not null then
      if not turnback.declare_blobs(h[1], string_to_array(h[8], ',')) then
        losers := losers || h[1];
        continue;
      end if;
    end if;
    if h[2] = '0' then
      insert into turnback.streams (stream, seq, hash, wake_at) values (h[1], h[4]::bigint, h[5], h[6])
      on conflict do nothing;
    else
      update turnback.streams
      set seq = h[4]::bigint, hash = h[5], wake_at = h[6], claim = null, claim_until = null
      where stream = h[1] and seq = h[2]::bigint and hash = h[3]
        and (claim is null or claim = node or claim_until < clock_timestamp());
    end if;
    if not found then
      losers := losers || h[1];
    elsif h[7] is not null then
      delete from turnback.members
      where stream = h[1] and member = any (array(select json_object_keys(h[7]::json)));
      insert into turnback.members (member, stream, role)
      select key, h[1], value from json_each_text(h[7]::json) where value is not null;
    end if;
  end loop;

  insert into turnback.events
  select f[1]::smallint, f[2], f[3]::bigint, f[4], f[5]::integer, f[6], f[7], f[8], f[9], f[10], f[11],
    f[12], f[13]::integer, f[14]::boolean, f[15], f[16]::bigint, f[17], f[18]::boolean, f[19]::boolean,
    f[20], f[21], f[22], f[23], f[24], f[25], (select epoch from turnback.meta where only_row)
  from (
    select string_to_array(event, E'\x1f', '') as f from string_to_table(events, E'\x1e') as event offset 0
  ) as split
  where f[2] <> all (losers);
  return losers;
end $$;
`;
