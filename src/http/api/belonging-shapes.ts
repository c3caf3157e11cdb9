import { z } from "zod";

const names = z.array(z.string());

export const ListedBelongings = z.object({
  variables: names,
  mcpTokens: names,
  credential: z.boolean().describe("Whether a model credential has its name."),
  credentialUsers: names.describe("The other agents that run on that credential."),
  jobs: names,
  tokens: z.number(),
  clients: z.number(),
  allowedTools: names,
  channels: names.describe("The channels that name it as their agent."),
  listedBy: names.describe("The agents that have it among their delegates or channels."),
  deliveringJobs: names.describe("Other agents' jobs that deliver to its channel."),
  getsNotices: z.boolean(),
  openMessages: z.number(),
  messages: z.number().describe("These stay."),
  consequences: names.describe("What deleting it does, in sentences."),
});
export type ListedBelongings = z.infer<typeof ListedBelongings>;

export const RemovedAgent = z.object({ name: z.string(), belongings: ListedBelongings });
export type RemovedAgent = z.infer<typeof RemovedAgent>;

export const ListedFolder = z.object({
  id: z.string(),
  name: z.string().describe("Its agent's name or, if no definition is known for it, its id."),
  inService: z.boolean(),
  path: z.string(),
  bytes: z.number(),
  hasGit: z.boolean().describe("Whether it holds git folders, where there may be commits that exist nowhere else."),
  node: z.string().optional(),
});
export type ListedFolder = z.infer<typeof ListedFolder>;
