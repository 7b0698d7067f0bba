/** What erasing a person needs: ids that outlive their names without giving them away. */
export const PEOPLE = String.raw`
-- Each new name has a salt of its own, which is erased with it. Format 1 has one salt for all.
alter table turnback.names add column salt text;
create unique index names_name on turnback.names (name);
alter table turnback.meta alter salt drop not null,
  -- Whether format 1 nodes may still be running. They derive ids from the one salt, so new names must get those ids.
  add column derives_ids boolean not null default false;
update turnback.meta set derives_ids = true where exists (select from turnback.names);
update turnback.meta set salt = null where not derives_ids;

-- The latest erasure whose bodies are all gone, or 0.
alter table turnback.streams add column erased bigint not null default 0;
update turnback.streams s set erased = baseline where baseline > 0
  and (select body is null from turnback.events where stream = s.stream and seq = s.baseline - 1);
`;
