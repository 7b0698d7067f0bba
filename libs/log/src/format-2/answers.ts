/** Remembers the commands that were answered without events, so that a late copy of one can't take effect. */
export const ANSWERS = String.raw`
create table turnback.answers (
  stream text collate "C" not null,
  -- A digest of the command and its sender.
  key text collate "C" not null,
  -- The refusal's code, or null if the command changed nothing.
  code text,
  primary key (stream, key)
);
-- Spares the other streams' commits a lookup.
alter table turnback.streams add column has_answers boolean not null default false;

-- Replaces turnback.append, which stays for the format 1 nodes that still run during an upgrade.
-- One group commit. Swaps each head that is as expected, stores the winners' events and answers, and returns
-- the losers, joined by U+001E. Both lists are records split by U+001E into fields split by U+001F, which ids
-- and JSON text never contain; an empty field is null. Heads come in name order, so nodes can't deadlock.
create function turnback.commit(heads text, events text, node text) returns text
language plpgsql set enable_seqscan = off as $$
declare
  line text;
  h text[];
  answered boolean;
  losers text[] := '{}';
begin
  -- An answer promises that the events are on disk, whatever the database's default is.
  if current_setting('synchronous_commit') = 'off' then perform set_config('synchronous_commit', 'on', true); end if;
  foreach line in array string_to_array(heads, E'\x1e') loop
    -- stream, expected seq and hash, new seq and hash, next wake-up, changes of members, blobs declared,
    -- keys of the commands that make events, answers of those that make none
    h := string_to_array(line, E'\x1f', '');
    if h[8] is not null and not turnback.declare_blobs(h[1], string_to_array(h[8], ',')) then
      answered := null;
    elsif h[2] = '0' then
      insert into turnback.streams (stream, seq, hash, wake_at, has_answers)
      values (h[1], h[4]::bigint, h[5], h[6], true)
      on conflict do nothing returning has_answers into answered;
    else
      update turnback.streams
      set seq = h[4]::bigint, hash = h[5], wake_at = h[6], claim = null, claim_until = null,
        has_answers = has_answers or h[10] is not null
      where stream = h[1] and seq = h[2]::bigint and hash = h[3]
        and (claim is null or claim = node or claim_until < clock_timestamp())
      returning has_answers into answered;
    end if;
    if answered is null then
      losers := losers || h[1];
      continue;
    end if;

    if h[7] is not null then
      delete from turnback.members
      where stream = h[1] and member = any (array(select json_object_keys(h[7]::json)));
      insert into turnback.members (member, stream, role)
      select key, h[1], value from json_each_text(h[7]::json) where value is not null;
    end if;
    continue when not answered;
    -- The head is locked by now, so this sees every answer that another node has given.
    perform from turnback.answers where stream = h[1] and key = any (string_to_array(h[9], ','));
    if found then raise unique_violation; end if;
    if h[10] is not null then
      insert into turnback.answers select h[1], key, value from json_each_text(h[10]::json) on conflict do nothing;
    end if;
    if h[4] = '0' then
      -- The head of a stream that doesn't exist was inserted only to lock its name.
      delete from turnback.streams where stream = h[1];
    elsif h[2] = '0' then
      update turnback.streams set has_answers = exists (select from turnback.answers where stream = h[1])
      where stream = h[1];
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
  return array_to_string(losers, E'\x1e');
end $$;
`;
