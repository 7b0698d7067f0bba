/** The calls to an image service that are under way, or whose outcome was never learnt. */
export const STUDIO = `
create table turnback.generations (
  stream text not null,
  command text not null,
  -- Renewed by the node that is making the call.
  alive_until timestamptz not null,
  primary key (stream, command)
);
`;
