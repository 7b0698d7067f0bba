/** A snapshot now lists its stream's reverts of plain fields. Those that lack the list are made again from the log. */
export const SNAPSHOTS = `
delete from turnback.snapshots where stream in (select stream from turnback.events where type = 'history.revert');
`;
