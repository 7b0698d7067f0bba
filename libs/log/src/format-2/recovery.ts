/** What backups, erasures and restores need. */
export const RECOVERY = String.raw`
-- The next lines of a cursor: as many as fill the given size, so at most one line more than that.
create function turnback.fetch_lines(lines refcursor, bytes integer) returns setof text language plpgsql as $$
declare
  line text;
begin
  while bytes > 0 loop
    fetch lines into line;
    exit when not found;
    bytes := bytes - octet_length(line);
    return next line;
  end loop;
end $$;

-- The erasures whose old rows may still be in the database's files. Format 1 left them all there.
create table turnback.purges (
  stream text collate "C" not null,
  seq bigint not null,
  -- A table of a projection, or '' for those of the log.
  relation text not null default '',
  primary key (stream, seq, relation)
);
insert into turnback.purges select stream, baseline from turnback.streams where baseline > 0;

-- The events that each node also keeps in its home folder, so that a restore doesn't undo them unnoticed.
create index events_revocations on turnback.events (epoch, xid, stream, seq)
where type in ('token.revoke', 'token.surrender', 'user.remove', 'member.set', 'stream.erase', 'user.erased');
`;
