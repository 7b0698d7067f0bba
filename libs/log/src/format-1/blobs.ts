/**
 * Blobs. Content is stored once, by hash; a stream holds it through a reference.
 *
 * A reference is `loose` when uploaded, `declared` once an event names it, and `kept` once a sweep
 * has followed it to all its children. So a sweep looks only at what is new since the last one.
 * Whatever changes a stream's references first locks its account, and is a single statement: a node
 * that freezes half way holds no lock.
 */
export const BLOBS = String.raw`
create table turnback.blobs (
  hash text collate "C" primary key,
  size integer not null,
  -- The content is that many chunks of the upload, then the tail.
  upload uuid,
  chunks integer not null,
  codec text not null,
  tail bytea not null
);
alter table turnback.blobs alter tail set storage external;

create table turnback.blob_chunks (
  upload uuid not null,
  part integer not null,
  codec text not null,
  bytes bytea not null,
  primary key (upload, part)
);
alter table turnback.blob_chunks alter bytes set storage external;

-- The uploads whose chunks no blob owns yet.
create table turnback.blob_uploads (
  upload uuid primary key,
  started timestamptz not null default now()
);

create table turnback.blob_refs (
  stream text collate "C" not null,
  hash text collate "C" not null,
  -- What it counts for in the quota.
  charge integer not null,
  -- An uploader's word, so it binds this stream only.
  children text[] collate "C",
  status text not null default 'loose' check (status in ('loose', 'declared', 'kept')),
  -- When a client last uploaded it or was told that it need not, unless an event has declared it since.
  wanted timestamptz,
  primary key (hash, stream)
);
create index blob_refs_stream on turnback.blob_refs (stream, status);

create table turnback.blob_accounts (
  stream text collate "C" primary key,
  -- The opaque id of the stream's creator, whose quota it uses.
  payer text collate "C" not null,
  bytes bigint not null default 0,
  -- Since when a sweep has had something to look at.
  unswept timestamptz
);
create index blob_accounts_payer on turnback.blob_accounts (payer);
create index blob_accounts_unswept on turnback.blob_accounts (unswept) where unswept is not null;

create function turnback.lock_blobs(of text) returns void language plpgsql as $$
begin
  insert into turnback.blob_accounts as a (stream, payer, unswept)
  select of, actor, now() from turnback.events where stream = of and seq = 1
  on conflict (stream) do update set unswept = coalesce(a.unswept, now());
end $$;

create function turnback.lacking_blobs(of text, hashes text[]) returns text[] language plpgsql as $$
begin
  return array(
    select h from unnest(hashes) as h
    where (select true from turnback.blob_refs where hash = h and stream = of) is null);
end $$;

-- The same for an uploader, who will now count on the others for a while.
create function turnback.want_blobs(of text, hashes text[]) returns text[]
language plpgsql set enable_seqscan = off as $$
declare
  h text;
  lacking text[] := '{}';
begin
  perform turnback.lock_blobs(of);
  foreach h in array hashes loop
    update turnback.blob_refs set wanted = now() where hash = h and stream = of;
    if not found then lacking := lacking || h; end if;
  end loop;
  return lacking;
end $$;

-- Part of an append: false if the stream doesn't hold them all.
create function turnback.declare_blobs(of text, hashes text[]) returns boolean language plpgsql as $$
declare
  h text;
begin
  perform turnback.lock_blobs(of);
  if turnback.lacking_blobs(of, hashes) <> '{}' then return false; end if;
  foreach h in array hashes loop
    update turnback.blob_refs set status = 'declared' where hash = h and stream = of;
  end loop;
  return true;
end $$;

-- Adds blobs to a stream, all or none. Their tails are end to end in one value.
create function turnback.put_blobs(of text, list json, tails bytea, quota bigint) returns void
language plpgsql set enable_seqscan = off as $$
declare
  b record;
  added bigint := 0;
  lacking text[];
begin
  -- Content that is found to be there already must stay until it is referred to.
  perform pg_advisory_xact_lock_shared(1651273570);
  for b in select * from json_to_recordset(list) as
    (hash text, size integer, upload uuid, chunks integer, codec text, start integer, length integer)
    order by hash
  loop
    insert into turnback.blobs
    values (b.hash, b.size, b.upload, b.chunks, b.codec, substring(tails from b.start + 1 for b.length))
    on conflict do nothing;
    if b.upload is null then continue; end if;
    if not found then delete from turnback.blob_chunks where upload = b.upload; end if;
    delete from turnback.blob_uploads where upload = b.upload;
    if not found then raise exception 'The upload took too long' using errcode = 'TB400'; end if;
  end loop;

  perform turnback.lock_blobs(of);
  for b in select * from json_to_recordset(list) as (hash text, charge integer, children text[]) loop
    if b.children is not null then
      lacking := turnback.lacking_blobs(of, b.children);
      if lacking <> '{}' then
        raise exception '% holds no blob %, which % names as a child', of, lacking[1], b.hash
          using errcode = 'TB404';
      end if;
    end if;
    insert into turnback.blob_refs (stream, hash, charge, children, wanted)
    values (of, b.hash, b.charge, b.children, now()) on conflict do nothing;
    if found then
      added := added + b.charge;
    else
      update turnback.blob_refs
      set wanted = now(), children = coalesce(children, b.children),
        status = case when status = 'kept' and children is null and b.children is not null
          then 'declared' else status end
      where hash = b.hash and stream = of;
    end if;
  end loop;
  update turnback.blob_accounts set bytes = bytes + added where stream = of;
  if added > 0 and turnback.blob_usage(of) > quota then raise exception 'Full' using errcode = 'TB413'; end if;
end $$;

-- What the creator of a stream stores, in all the streams that they created.
create function turnback.blob_usage(of text) returns bigint language sql as $$
  select coalesce(sum(bytes), 0) from turnback.blob_accounts
  where payer = (select actor from turnback.events where stream = of and seq = 1)
$$;

-- These blobs and all below them, down to what an earlier sweep has settled.
create function turnback.unsettled_blobs(of text, roots text[]) returns setof text language sql as $$
  with recursive reached (hash, children) as (
    select r.* from unnest(roots) as root,
    lateral (select hash, children from turnback.blob_refs where hash = root and stream = of offset 0) as r
    union
    select r.* from reached, unnest(reached.children) as child,
    lateral (
      select hash, children from turnback.blob_refs
      where hash = child and stream = of and (status <> 'kept' or wanted is not null) offset 0
    ) as r
  )
  select hash from reached
$$;

create function turnback.settle_blobs(of text) returns void language plpgsql as $$
declare
  h text;
begin
  for h in select turnback.unsettled_blobs(of,
    array(select hash from turnback.blob_refs where stream = of and status = 'declared'))
  loop
    update turnback.blob_refs set status = 'kept', wanted = null where hash = h and stream = of;
  end loop;
end $$;

-- Drops the references that no event leads to and nobody has wanted within the grace period, and
-- then the content that no stream holds. Returns the bytes freed in the quota.
create function turnback.sweep_blobs(of text, grace interval) returns bigint
language plpgsql set jit = off as $$
declare
  dead text[];
  freed bigint;
begin
  perform pg_advisory_xact_lock(1651273570);
  perform turnback.lock_blobs(of);
  perform turnback.settle_blobs(of);
  dead := array(
    select hash from turnback.blob_refs where stream = of and status = 'loose'
    except select turnback.unsettled_blobs(of,
      array(select hash from turnback.blob_refs where stream = of and status = 'loose' and wanted > now() - grace)));
  with dropped as (delete from turnback.blob_refs where stream = of and hash = any (dead) returning charge)
  select coalesce(sum(charge), 0) into freed from dropped;
  update turnback.blob_accounts
  set bytes = bytes - freed,
    unswept = (select now() from turnback.blob_refs where stream = of and status = 'loose' limit 1)
  where stream = of;
  with dropped as (
    delete from turnback.blobs b
    where hash = any (dead) and (select true from turnback.blob_refs r where r.hash = b.hash limit 1) is null
    returning upload
  )
  delete from turnback.blob_chunks where upload = any (array(select upload from dropped));
  return freed;
end $$;

-- Lets go of all but what the roots, and the events after the one at which they were chosen, lead to.
create function turnback.retain_blobs(of text, roots text[], chosen_at bigint, grace interval) returns bigint
language plpgsql set jit = off as $$
begin
  perform pg_advisory_xact_lock(1651273570);
  perform turnback.lock_blobs(of);
  perform turnback.settle_blobs(of);
  update turnback.blob_refs set status = 'loose' where stream = of and status <> 'loose';
  update turnback.blob_refs set status = 'declared'
  where stream = of and hash = any (roots || array(
    select string_to_table(blobs, ',') from turnback.events where stream = of and seq > chosen_at));
  return turnback.sweep_blobs(of, grace);
end $$;
`;
