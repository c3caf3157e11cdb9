import { z } from "zod";
import { Mount, Reach } from "./reach.ts";

/** The form of an agent's, a channel's or a job's name. */
export const SLUG = /^[A-Za-z0-9_-]{1,64}$/;

/** What a definition note says. */
export const AgentSpec = Reach.extend({
  name: z.string(),
  definedIn: z.string().describe("The vault that holds the definition."),
  backend: z.enum(["programmatic", "attached"]),
  mode: z.enum(["single-threaded", "multi-threaded"]),
  systemPrompt: z.string(),
  systemPromptMode: z.enum(["append", "replace"]),
  model: z.string().optional(),
  fallbackModel: z.string().optional().describe("Used while the model is at its limit or down."),
  contextTokens: z.number().optional().describe("The size by which a session is compacted."),
  replies: z.enum(["whole", "final"]).describe("All that Claude said in its turn, or the last part alone."),
  sharedSecrets: z.boolean().describe("Whether it gets the secret variables that name no agent."),
});
export type AgentSpec = z.infer<typeof AgentSpec>;

/** A definition's fields, tidied, in a form that can be written back to its note. */
export const EditableFields = AgentSpec.omit({ definedIn: true }).extend({
  description: z.string(),
  egress: z.array(z.string()),
  mounts: z.array(Mount.partial({ hostPath: true, mountPath: true })),
  vault: Reach.shape.vault.partial({ name: true }),
});
export type EditableFields = z.infer<typeof EditableFields>;

/** A message after a pause pays for the whole context again, so the CLI's own 370,000 tokens would be dear. */
export const contextLimitOf = ({ contextTokens = 200_000 }: Pick<AgentSpec, "contextTokens">): number => contextTokens;

/** An agent in service: its definition, as far as the owner has approved it. */
export interface Agent extends AgentSpec {
  /** The key of the definition note. Approval and private folders belong to it, not to the name. */
  definitionId: string;
}
