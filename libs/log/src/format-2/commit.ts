import { STARTS_COMMAND } from './event-rows.js';

/** The function that every write to the log goes through. */
export const COMMIT = String.raw`
-- One group commit. Swaps each head that is as expected, stores the winners' events and answers, and returns
-- the losers, joined by U+001E. Both lists are records split by U+001E into fields split by U+001F, which ids
-- and JSON text never contain; an empty field is null. Heads come in name order, so nodes can't deadlock.
-- All the streams are of one shard, and a cluster runs the whole function on that shard's worker.
-- A lone event of many megabytes has its body in long_body, since splitting it from a list would copy it three times.
create function turnback.commit(heads text, events text, node text, shard text, long_body text default null) returns text
language plpgsql set enable_seqscan = off as $$
declare
  line text;
  h text[];
  of text; old_seq bigint; old_hash text; new_seq bigint; new_hash text; wake text; answering boolean;
  answered boolean;
  losers text[] := '{}';
  started_at timestamptz := clock_timestamp();
  started bigint := date_part('epoch', started_at) * 1e6;
  latest bigint := started;
  previous bigint;
  own_epoch integer;
  own_tick xid8;
begin
  -- An answer promises that the events are on disk, whatever the database's default is.
  if current_setting('synchronous_commit') = 'off' then perform set_config('synchronous_commit', 'on', true); end if;
  foreach line in array string_to_array(heads, E'\x1e') loop
    -- stream, expected seq and hash, new seq and hash, next wake-up, changes of members, blobs declared,
    -- keys of the commands that make events, answers of those that make none
    h := string_to_array(line, E'\x1f', '');
    -- Citus 13 crashes on an element of an array in the values of an update.
    of := h[1]; old_seq := h[2]; old_hash := h[3]; new_seq := h[4]; new_hash := h[5]; wake := h[6];
    answering := h[10] is not null;
    if h[8] is not null and not turnback.declare_blobs(of, string_to_array(h[8], ',')) then
      answered := null;
    elsif old_seq = 0 then
      insert into turnback.streams (stream, seq, hash, wake_at, has_answers, tick)
      values (of, new_seq, new_hash, wake, true, started)
      on conflict do nothing returning has_answers, tick into answered, previous;
    else
      update turnback.streams
      set seq = new_seq, hash = new_hash, wake_at = wake, claim = null, claim_until = null,
        has_answers = has_answers or answering, tick = greatest(tick, started)
      where stream = of and seq = old_seq and hash = old_hash
        and (claim is null or claim = node or claim_until < started_at)
      returning has_answers, tick into answered, previous;
    end if;
    if answered is null then
      losers := losers || of;
      continue;
    end if;
    latest := greatest(latest, previous);

    if h[7] is not null then
      delete from turnback.members
      where stream = of and member = any (array(select json_object_keys(h[7]::json)));
      insert into turnback.members (member, stream, role)
      select key, of, value from json_each_text(h[7]::json) where value is not null;
    end if;
    continue when not answered;
    -- The head is locked by now, so this sees every answer that another node has given.
    perform from turnback.answers where stream = of and key = any (string_to_array(h[9], ','));
    if found then raise unique_violation; end if;
    if answering then
      insert into turnback.answers select of, key, value from json_each_text(h[10]::json) on conflict do nothing;
    end if;
    if new_seq = 0 then
      -- The head of a stream that doesn't exist was inserted only to lock its name.
      delete from turnback.streams where stream = of;
    elsif old_seq = 0 then
      update turnback.streams set has_answers = exists (select from turnback.answers where stream = of)
      where stream = of;
    end if;
  end loop;

  if latest > started then
    -- The clock has gone back, or the shard has moved to a server whose clock is behind.
    foreach line in array string_to_array(heads, E'\x1e') loop
      of := split_part(line, E'\x1f', 1);
      continue when of = any (losers);
      update turnback.streams set tick = latest where stream = of;
    end loop;
  end if;
  -- Until this transaction ends, a shared lock shows readers that it may still write at this tick or a later one. Its key
  -- is the letter t and the tick, and nobody ever waits for it. It is taken on the shard's server, and only now that the
  -- shard has been written is it sure to stay there.
  perform pg_advisory_xact_lock_shared((116::bigint << 56) + greatest(latest, closed + 1))
  from turnback.shards where stream = shard;
  -- A reader that didn't see the lock has raised "closed" by now.
  select epoch, greatest(latest, closed + 1)::text::xid8 into strict own_epoch, own_tick
  from turnback.shards where stream = shard;

  -- The envelope's 21 fields, hash, salt, body, request, and if those two are packed, four phrases.
  insert into turnback.event_rows
  select nullif(f[1], '1')::smallint, f[2], f[3]::bigint, f[4], f[5]::integer, f[6], f[7], f[8], f[9], f[10], f[11],
    f[12], f[13]::integer, nullif(f[14], 'false')::boolean,
    -- An empty entry stands for the command. Those of unlimited histories are indexed, and so stay whole.
    case when f[15] = f[4] and f[13] is not null then '' else f[15] end,
    f[16]::bigint, f[17], nullif(f[18], 'true')::boolean, nullif(f[19], 'true')::boolean, f[20],
    null, null, null, coalesce(f[24], long_body), f[25], own_epoch, own_tick,
    decode(f[22], 'hex'), f[23]::uuid,
    case when cardinality(f) > 25 then coalesce(f[26], '') end, f[27], f[28], f[29]
  from (
    select string_to_array(event, E'\x1f', '') as f from string_to_table(events, E'\x1e') as event offset 0
  ) as split
  where f[2] <> all (losers);
  return array_to_string(losers, E'\x1e');
end $$;

-- The streams that have events of these commands, or answers with these keys. Each list has its streams beside it.
create function turnback.resent(streams text[], commands text[], key_streams text[], keys text[]) returns setof text
language plpgsql set enable_seqscan = off as $$
declare
  of text;
  ids text[];
begin
  for of, ids in select s, array_agg(id) from unnest(streams, commands) as sent (s, id) group by s loop
    perform from unnest(ids) as id
    where (select true from turnback.events where stream = of and ${STARTS_COMMAND});
    if found then return next of; end if;
  end loop;
  for of, ids in select s, array_agg(id) from unnest(key_streams, keys) as sent (s, id) group by s loop
    perform from turnback.answers where stream = of and key = any (ids);
    if found then return next of; end if;
  end loop;
end $$;

-- For the format 1 nodes that still run during an upgrade.
create or replace function turnback.append(heads text, events text, node text) returns text[] language sql as $$
  select string_to_array(turnback.commit(heads, events, node, ''), E'\x1e')
$$;
`;
