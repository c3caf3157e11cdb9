import type { AccessRules } from "../../core/ports/access.ts";
import type { FileRules } from "./access-file.ts";
import { isGroup } from "./address.ts";

export interface Rules extends Omit<AccessRules, "requests" | "file"> {
  file?: FileRules;
  /** Why the access file cannot be used. The policy is then `disabled`. */
  fileError?: string;
}

export type Verdict =
  | { is: "admitted"; mayApprove: boolean; requireMention: boolean }
  /** The owner may yet let this person, or this group, in. */
  | { is: "unknown" }
  | { is: "refused" };

/** Whether a person may write in a chat. Approving takes more: being listed by id. */
export function judge({ policy, people, groups, file }: Rules, chatId: string, userId: string): Verdict {
  if (policy === "disabled") return { is: "refused" };
  const entries = people.filter(({ id }) => id === userId);
  const group = groups.find(({ id }) => id === chatId);
  const isNamed = entries.length > 0 || Boolean(group?.allowFrom.includes(userId));
  const admitted = { is: "admitted", mayApprove: isNamed, requireMention: group?.requireMention ?? false } as const;

  if (policy === "open") return admitted;
  if (group) return group.allowFrom.length === 0 || group.allowFrom.includes(userId) ? admitted : { is: "refused" };
  if (entries.some(({ isFromFile }) => (isFromFile ? file?.admitsIn(chatId) : !isGroup(chatId)))) return admitted;
  const mayAsk = isGroup(chatId) ? entries.length > 0 : policy === "pairing";
  return { is: mayAsk ? "unknown" : "refused" };
}

/** The bot writes only where someone may write to it. */
export function mayWriteTo(rules: Rules, chatId: string): boolean {
  const listed = rules.groups.find(({ id }) => id === chatId)?.allowFrom ?? [];
  return [chatId, ...listed, ...rules.people.map(({ id }) => id)]
    .filter((userId) => isGroup(chatId) || userId === chatId)
    .some((userId) => judge(rules, chatId, userId).is === "admitted");
}

/** The first person who may write to the bot in private. */
export function ownerOf(rules: Rules): string | undefined {
  return rules.people.find(({ id }) => mayWriteTo(rules, id))?.id;
}
