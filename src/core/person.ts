import { z } from "zod";
import { AGENT, AUTOMATION, OPERATOR_SENDER, TANDEM } from "./message.ts";

const SENDERS = [TANDEM, AGENT, AUTOMATION, OPERATOR_SENDER];

export const MAX_NAME_LENGTH = 40;

export const PersonName = z
  .string()
  .transform((name) => name.normalize("NFC").trim().replace(/\s+/g, " "))
  .pipe(
    z
      .string()
      .max(MAX_NAME_LENGTH)
      .regex(/^[\p{L}\p{N}][\p{L}\p{M}\p{N} .'’_-]*$/u, "must be a name of letters, digits and spaces, such as Ada")
      .refine((name) => !SENDERS.includes(name.toLowerCase()), "is a sender of Tandem's own. Choose another"),
  );

export const SharedTag = z.strictObject({
  tag: z
    .string()
    .transform((tag) => tag.replace(/^[#\s]+/, "").trimEnd())
    .pipe(
      z
        .string()
        .max(200)
        .regex(/^[^\s,\p{C}]+$/u, "must be one tag with no spaces, such as family")
        .refine((tag) => !/^agent(\/|$)/i.test(tag), "marks Tandem's own notes, which cannot be shared"),
    ),
  access: z.enum(["read", "write"]).default("read").describe("With write, they can change the notes' text too."),
});

/** The owner's notes with this tag are open to a person. */
export type SharedTag = z.output<typeof SharedTag>;

const Role = z.enum(["owner", "member", "group"]);

/** Says who someone is, where no more is needed. */
export const PersonLabel = z.object({ name: z.string(), role: Role });
export type PersonLabel = z.infer<typeof PersonLabel>;

export const labelOf = ({ name, role }: PersonLabel): PersonLabel => ({ name, role });

/** Someone who writes to agents. A group chat is kept the same way, and stands for those in it who are no person here. */
export interface Person {
  id: string;
  name: string;
  role: z.infer<typeof Role>;
  /** The definitions of the agents that are shared with them. An owner has all. */
  agents: string[];
  sharedTags: SharedTag[];
  dailyBudgetUsd?: number;
  /** Set once they have been removed, for as long as their data is kept. */
  removedAt?: string;
}

/** A person or a group, as the API shows them. */
export const ListedPerson = z.object({
  id: z.string(),
  name: z.string(),
  role: Role,
  agents: z.array(z.string()),
  sharedTags: z.array(z.object({ tag: z.string(), access: z.enum(["read", "write"]) })),
  dailyBudgetUsd: z.number().optional(),
  spentTodayUsd: z.number(),
  accounts: z.array(
    z.object({ transport: z.string(), id: z.string(), bots: z.array(z.string()).describe("Those that admit it.") }),
  ),
  removedAt: z.string().optional().describe("They have been removed, and their data is kept."),
});
export type ListedPerson = z.infer<typeof ListedPerson>;

/** What to tell the owner before they admit someone. */
export const ReachNotice = z.object({ sentence: z.string(), warnings: z.array(z.string()) });
export type ReachNotice = z.infer<typeof ReachNotice>;

/** A channel that a person can open. */
export const UsableChannel = z.object({
  name: z.string(),
  agent: z.string().optional(),
  mode: z.enum(["single-threaded", "multi-threaded"]),
  isBot: z.boolean().describe("Its threads are their chats with a bot."),
  isShared: z.boolean().describe("Its agent has one memory and workspace for all who use it."),
  canWrite: z.boolean(),
});
export type UsableChannel = z.infer<typeof UsableChannel>;
