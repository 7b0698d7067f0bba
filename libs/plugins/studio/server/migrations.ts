/** The studio's tables, for Kysely. */
export type StudioTables = {
  'turnback.generations': { stream: string; command: string; alive_until: Date; cancelled: boolean | null };
  'turnback.image_calls': { stream: string; command: string; actor: string; started: Date };
};

export const migrations = [
  // The calls to an image service that are under way, or whose outcome was never learnt. Format 1 has this table.
  `
create table if not exists turnback.generations (
  stream text not null,
  command text not null,
  -- Renewed by the node that is making the call.
  alive_until timestamptz not null,
  primary key (stream, command)
);
`,
  // The last day's calls that cost money, or may have, for each user's caps.
  `
create table turnback.image_calls (
  stream text not null,
  command text not null,
  -- An opaque id, as in the log.
  actor text collate "C" not null,
  started timestamptz not null,
  primary key (stream, command)
);
create index image_calls_actor on turnback.image_calls (actor);
`,
  // Any node may set it. The node that is making the call sees it when it renews its lease.
  'alter table turnback.generations add cancelled boolean;',
];
