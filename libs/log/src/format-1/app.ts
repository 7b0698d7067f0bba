/** What the web app needs: the codes of sign-in links, and a session's messages without a scan of the log. */
export const APP = `
create table turnback.sign_in_codes (
  hash text collate "C" primary key,
  expires_at timestamptz not null,
  -- Who it signs in, and who vouched for them.
  grant_json text not null
);

create index events_message on turnback.events (stream, (body::json ->> 'session'), seq)
where type = 'session.message';
`;
