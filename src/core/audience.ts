// An audience is who may see a thread and all that comes of it: one person, or one group chat. It goes by their id.

/** The id of the person who set Tandem up. All that names no audience is theirs. */
export const FIRST_OWNER = "owner";

/** Starts the id of a group. No person's id has an underscore. */
export const GROUP_PREFIX = "group_";

export const isGroup = (audience: string) => audience.startsWith(GROUP_PREFIX);

/** For Tandem itself, and for whoever runs the machine. */
export const EVERYONE = "everyone";

/** Whose things a caller sees. Seeing all takes `EVERYONE`, so a missing value can never mean that. */
export type Audiences = { own: string; withGroups?: boolean } | typeof EVERYONE;

export const only = (audience: string): Audiences => ({ own: audience });

/** The audience that a caller writes as. */
export const ownAudience = (audiences: Audiences) => (audiences === EVERYONE ? FIRST_OWNER : audiences.own);

/** `within` in db/audience.ts is the same test in SQL. */
export function includes(audiences: Audiences, audience: string): boolean {
  return audiences === EVERYONE || audience === audiences.own || (audiences.withGroups === true && isGroup(audience));
}

/** The folder of an audience's notes, with its slash. The first owner has none, and writes anywhere. */
export function notesFolderOf(audience: string): string {
  if (audience === FIRST_OWNER) return "";
  return isGroup(audience) ? `Groups/${audience.slice(GROUP_PREFIX.length)}/` : `People/${audience}/`;
}
