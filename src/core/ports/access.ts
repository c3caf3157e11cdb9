import { z } from "zod";
import { PersonLabel } from "../person.ts";

/** What becomes of a stranger: a pairing code, or silence. `disabled` shuts out everyone, and `open` nobody. */
export const AccessPolicy = z.enum(["pairing", "allowlist", "disabled", "open"]);
export type AccessPolicy = z.infer<typeof AccessPolicy>;

const Entry = z.object({
  id: z.string(),
  name: z.string().optional(),
  person: PersonLabel.optional().describe("Whose it is in Tandem."),
  /** Such an entry is changed in its file alone. */
  isFromFile: z.boolean().optional(),
});

export const AccessRules = z.object({
  policy: AccessPolicy,
  people: z.array(Entry),
  /** With an empty `allowFrom`, every member may write. */
  groups: z.array(Entry.extend({ requireMention: z.boolean(), allowFrom: z.array(z.string()) })),
  /** Who has asked to be let in. */
  requests: z.array(
    z.object({ code: z.string(), id: z.string(), name: z.string(), isGroup: z.boolean(), expiresAt: z.string() }),
  ),
  /** The file that adds to the stored rules, if there is one. */
  file: z.string().optional(),
  /** Whether its service has links that pair. */
  hasInvitations: z.boolean(),
  isNextTheOwner: z
    .boolean()
    .describe("Whether an account that is let in without a person is taken to be the owner's."),
});
export type AccessRules = z.infer<typeof AccessRules>;

export const Invitation = z.object({ url: z.string(), hint: z.string(), expiresAt: z.string() });
export type Invitation = z.infer<typeof Invitation>;

/** What a file adds to the stored rules. */
export interface AccessFile extends Pick<AccessRules, "people" | "groups"> {
  policy?: AccessPolicy;
  /** Where the file's people may write, apart from the listed groups. */
  admitsIn(chatId: string): boolean;
  mentionPatterns: RegExp[];
  ackReaction?: string;
}
