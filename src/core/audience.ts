// An audience is who may see a thread and all that comes of it: one person, or one group chat. It goes by their id.

/** The id of the person who set Tandem up. All that names no audience is theirs. */
export const OWNER = "owner";

/** Starts the id of a group. No person's id has an underscore. */
export const GROUP_PREFIX = "group_";

export const isGroup = (audience: string) => audience.startsWith(GROUP_PREFIX);

/** For Tandem itself, and for whoever runs the machine. */
export const EVERYONE = "everyone";

/** Whose things a caller sees. No value of it is empty, so a filter that is made from it cannot vanish. */
export type Audiences = { own: string; withGroups?: boolean } | typeof EVERYONE;

export const only = (audience: string): Audiences => ({ own: audience });

/** `within` in db/audience.ts is the same test in SQL. */
export function includes(audiences: Audiences, audience: string): boolean {
  return audiences === EVERYONE || audience === audiences.own || (audiences.withGroups === true && isGroup(audience));
}

/** Starts the path of each note that an audience writes. Paths are unique in a vault, so only the owner's are free. */
export function notesFolderOf(audience: string): string {
  if (audience === OWNER) return "";
  return isGroup(audience) ? `Groups/${audience.slice(GROUP_PREFIX.length)}/` : `People/${audience}/`;
}
