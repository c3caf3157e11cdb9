import type { AccessFile, AccessRules } from "../core/ports/access.ts";

export interface Rules extends Pick<AccessRules, "policy" | "people" | "groups"> {
  isGroup(id: string): boolean;
  file?: AccessFile;
  /** Why the access file cannot be used. The policy is then `disabled`. */
  fileError?: string;
}

export type Verdict =
  | { is: "admitted"; mayApprove: boolean; requireMention: boolean }
  /** The owner may yet let this person, or this group, in. */
  | { is: "unknown" }
  | { is: "refused" };

/**
 * Whether a person may write in private, where `party` is their own id, or in a group.
 * Approving takes more: being listed by id.
 */
export function judge({ policy, people, groups, file, isGroup }: Rules, party: string, userId: string): Verdict {
  if (policy === "disabled") return { is: "refused" };
  const entries = people.filter(({ id }) => id === userId);
  const group = groups.find(({ id }) => id === party);
  const isNamed = entries.length > 0 || Boolean(group?.allowFrom.includes(userId));
  const admitted = { is: "admitted", mayApprove: isNamed, requireMention: group?.requireMention ?? false } as const;

  if (policy === "open") return admitted;
  if (group) return group.allowFrom.length === 0 || group.allowFrom.includes(userId) ? admitted : { is: "refused" };
  if (entries.some(({ isFromFile }) => (isFromFile ? file?.admitsIn(party) : !isGroup(party)))) return admitted;
  const mayAsk = isGroup(party) ? entries.length > 0 : policy === "pairing";
  return { is: mayAsk ? "unknown" : "refused" };
}

/** The bot writes only where someone may write to it. */
export function mayWriteTo(rules: Rules, party: string): boolean {
  const listed = rules.groups.find(({ id }) => id === party)?.allowFrom ?? [];
  return [party, ...listed, ...rules.people.map(({ id }) => id)]
    .filter((userId) => rules.isGroup(party) || userId === party)
    .some((userId) => judge(rules, party, userId).is === "admitted");
}
