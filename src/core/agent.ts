import { z } from "zod";
import { EXTENSION_KINDS, ExtensionFolders } from "./extensions.ts";
import { VAULT_ACCESS } from "./principal.ts";

const texts = z.array(z.string());

export const Mount = z.object({
  hostPath: z.string(),
  mountPath: z.string(),
  mode: z.enum(["ro", "rw"]),
  shared: z.string().optional().describe("A name under which several agents get one folder."),
});
export type Mount = z.infer<typeof Mount>;

/** One entry of `egress`. */
const EgressRule = z.object({
  host: z.string().describe("A lower-case name, *.domain, or an IP address without brackets."),
  port: z.number().optional().describe("Any port when absent."),
});
export type EgressRule = z.infer<typeof EgressRule>;

/** What a sandbox lets an agent touch. Paths are absolute and normalised. */
const Confinement = z.object({
  filesystem: z.enum(["workspace", "full"]),
  workspace: z.string().optional().describe("A host folder. Absent: the agent's private one."),
  mounts: z.array(Mount),
  path: texts.describe("Folders to put on PATH, as the agent sees them."),
  network: z.enum(["open", "restricted"]),
  egress: z.array(EgressRule),
  gitAuthor: z.string().optional().describe("Whose name its commits carry, as Name <address>."),
});
export type Confinement = z.infer<typeof Confinement> & Partial<ExtensionFolders>;

const OtherMcp = z.union([
  z.object({ name: z.string(), url: z.string(), scope: z.string().optional(), audience: z.string().optional() }),
  z.object({ name: z.string(), command: z.string(), args: texts }),
]);
export type OtherMcp = z.infer<typeof OtherMcp>;

/** All that an agent may touch and call. Only the owner can widen it. */
export const Reach = Confinement.extend({
  ...ExtensionFolders.shape,
  /** With `own`, only the notes that the agent created. */
  vault: z.object({
    name: z.string(),
    access: z.enum(VAULT_ACCESS),
    notes: z.enum(["own", "all"]),
    tags: texts.optional(),
  }),
  checkout: z.enum(["in-place", "per-thread"]).describe("Whether each thread works in its own copy of the workspace."),
  setup: z.string().optional().describe("A shell command that runs once in each such copy."),
  channels: z.array(z.object({ name: z.string(), access: z.enum(["read", "write"]) })),
  otherMcps: z.array(OtherMcp),
  worker: z.string().optional().describe("In a cluster, the only node that it runs on."),
  credentialRef: z.string(),
  delegates: texts,
  permissions: z.enum(["allow", "ask"]),
  askBefore: texts.describe("Claude Code's rules for the calls that always wait for a person."),
  approver: z.enum(["asker", "owner"]).describe("Who decides on a tool call that needs approval."),
  shared: z.boolean().describe("Whether all who use it have one memory and private workspace, which are the owner's."),
  dailyBudgetUsd: z.number().optional(),
  tools: texts.optional().describe("The only built-in tools to offer, and perhaps Tandem's own. Absent: all."),
  disallowedTools: texts,
});
export type Reach = z.infer<typeof Reach>;

/** Whether it sees more of its machine than the system and its own private folders. */
export function hasHostPaths(confinement: Confinement): boolean {
  const { filesystem, workspace, mounts } = confinement;
  const hasExtensions = EXTENSION_KINDS.some((kind) => confinement[kind]?.length);
  return filesystem === "full" || workspace !== undefined || mounts.length > 0 || hasExtensions;
}

/** Who an agent's commits are by. */
export function gitIdentity(gitAuthor = "Tandem agent <agent@tandem.invalid>"): { name: string; email: string } {
  const [name = "", email = ""] = gitAuthor.split(/[<>]/);
  return { name: name.trim(), email };
}

/** The form of an agent's, a channel's or a job's name. */
export const SLUG = /^[A-Za-z0-9_-]{1,64}$/;

/** How hard the model thinks, from the cheapest to the dearest. */
export const EFFORTS = ["low", "medium", "high", "xhigh", "max"] as const;

/** What a definition note says. */
export const AgentSpec = Reach.extend({
  name: z.string(),
  definedIn: z.string().describe("The vault that holds the definition."),
  definedInFolder: z.literal(true).optional(),
  backend: z.enum(["programmatic", "attached"]),
  mode: z.enum(["single-threaded", "multi-threaded"]),
  systemPrompt: z.string(),
  systemPromptMode: z.enum(["append", "replace"]),
  model: z.string().optional(),
  fallbackModel: z.string().optional().describe("Used while the model is at its limit or down."),
  effort: z.enum(EFFORTS).optional(),
  contextTokens: z.number().optional().describe("The size by which a session is compacted."),
  replies: z.enum(["whole", "final"]).describe("All that Claude said in its turn, or the last part alone."),
  sharedSecrets: z.boolean().describe("Whether it gets the secret variables that name no agent."),
});
export type AgentSpec = z.infer<typeof AgentSpec>;

/** Where a definition is. */
export type Origin = Pick<AgentSpec, "definedIn" | "definedInFolder">;

/** A definition's fields, tidied, in a form that can be written back to its note. */
export const EditableFields = AgentSpec.omit({ definedIn: true, definedInFolder: true }).extend({
  description: z.string(),
  egress: z.array(z.string()),
  mounts: z.array(Mount.partial({ hostPath: true, mountPath: true })),
  vault: Reach.shape.vault.partial({ name: true }),
});
export type EditableFields = z.infer<typeof EditableFields>;

/** A message after a pause pays for the whole context again, so the CLI's own 370,000 tokens would be dear. */
export const contextLimitOf = ({ contextTokens = 200_000 }: Pick<AgentSpec, "contextTokens">): number => contextTokens;

/** The pinned CLI gives each of the latest models this effort by default. */
export const effortOf = ({ effort = "medium" }: Pick<AgentSpec, "effort">) => effort;

/** An agent in service: its definition, as far as the owner has approved it. */
export interface Agent extends AgentSpec {
  /** The key of the definition note. Approval and private folders belong to it, not to the name. */
  definitionId: string;
  /** The digests of the MCP servers and hooks of its workspace that the owner has approved. */
  approvedDigests?: string[];
}
