import { z } from "zod";

/** What becomes of a stranger: a pairing code, or silence. `disabled` shuts out everyone, and `open` nobody. */
export const AccessPolicy = z.enum(["pairing", "allowlist", "disabled", "open"]);
export type AccessPolicy = z.infer<typeof AccessPolicy>;

const Entry = z.object({
  id: z.string(),
  name: z.string().optional(),
  /** Such an entry is changed in its file alone. */
  isFromFile: z.boolean().optional(),
});

export const AccessRules = z.object({
  policy: AccessPolicy,
  /** The first is the owner, whose chat gets what is meant for no other. */
  people: z.array(Entry),
  /** With an empty `allowFrom`, every member may write. */
  groups: z.array(Entry.extend({ requireMention: z.boolean(), allowFrom: z.array(z.string()) })),
  /** Who has asked to be let in. */
  requests: z.array(
    z.object({ code: z.string(), id: z.string(), name: z.string(), isGroup: z.boolean(), expiresAt: z.string() }),
  ),
  /** The file that adds to the stored rules, if there is one. */
  file: z.string().optional(),
});
export type AccessRules = z.infer<typeof AccessRules>;

export const Invitation = z.object({ url: z.string(), expiresAt: z.string() });
export type Invitation = z.infer<typeof Invitation>;

export interface Grant {
  name?: string;
  requireMention?: boolean;
  allowFrom?: string[];
}

/** Who may write to a channel that anyone can find. */
export interface Access {
  read(): Promise<AccessRules>;
  setPolicy(policy: Exclude<AccessPolicy, "open">): Promise<void>;
  /** Admits a person or a group, or changes its entry. */
  allow(id: string, grant: Grant): Promise<void>;
  /** Says whether there was such an entry. */
  revoke(id: string): Promise<boolean>;
  decide(code: string, isAllowed: boolean): Promise<AccessRules["requests"][number]>;
  /** A link that admits the first person to open it. */
  invite(): Promise<Invitation>;
}
