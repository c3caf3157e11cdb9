import { z } from "zod";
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
});
export type Confinement = z.infer<typeof Confinement>;

const OtherMcp = z.union([
  z.object({ name: z.string(), url: z.string(), scope: z.string().optional(), audience: z.string().optional() }),
  z.object({ name: z.string(), command: z.string(), args: texts }),
]);
export type OtherMcp = z.infer<typeof OtherMcp>;

/** All that an agent may touch and call. Only the owner can widen it. */
export const Reach = Confinement.extend({
  /** With `own`, only the notes that the agent created. */
  vault: z.object({
    name: z.string(),
    access: z.enum(VAULT_ACCESS),
    notes: z.enum(["own", "all"]),
    tags: texts.optional(),
  }),
  channels: z.array(z.object({ name: z.string(), access: z.enum(["read", "write"]) })),
  otherMcps: z.array(OtherMcp),
  worker: z.string().optional().describe("In a cluster, the only node that it runs on."),
  credentialRef: z.string(),
  delegates: texts,
  permissions: z.enum(["allow", "ask"]),
  dailyBudgetUsd: z.number().optional(),
  tools: texts.optional().describe("The only built-in tools to offer, and perhaps Tandem's own. Absent: all."),
  disallowedTools: texts,
});
export type Reach = z.infer<typeof Reach>;

/** Whether it sees more of its machine than the system and its own private folders. */
export function hasHostPaths({ filesystem, workspace, mounts }: Confinement): boolean {
  return filesystem === "full" || workspace !== undefined || mounts.length > 0;
}
