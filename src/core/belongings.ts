import { z } from "zod";
import { TandemError } from "./errors.ts";

const names = z.array(z.string());

/** What is filed under an agent's name. */
const Belongings = z.object({
  variables: names,
  mcpTokens: names,
  credential: z.boolean().describe("Whether a model credential has its name."),
  credentialUsers: names.describe("The other agents that run on that credential."),
  jobs: names,
  tokens: z.number().describe("Those that are good for its channel alone."),
  clients: z.number().describe("The same for OAuth clients."),
  allowedTools: names,
  channels: names.describe("The channels that name it as their agent."),
  listedBy: names.describe("The agents that have it among their delegates or channels."),
  deliveringJobs: names.describe("Other agents' jobs that deliver to its channel."),
  getsNotices: z.boolean(),
  openMessages: z.number().describe("Those that wait or are being answered."),
  messages: z.number().describe("These stay."),
});
export type Belongings = z.infer<typeof Belongings>;

export const ListedBelongings = Belongings.extend({
  consequences: names.describe("What deleting it does, in sentences."),
});
export type ListedBelongings = z.infer<typeof ListedBelongings>;

export const RemovedAgent = z.object({ name: z.string(), belongings: ListedBelongings });
export type RemovedAgent = z.infer<typeof RemovedAgent>;

/** What deleting the agent does, in a sentence for each kind of thing that it has. */
export function whatGoes(has: Belongings): string[] {
  const listed = (label: string, names: string[]) => names.length > 0 && `${label}: ${names.join(", ")}.`;
  const counted = (label: string, count: number) => count > 0 && `${label}: ${count}.`;
  const lines = [
    counted("Messages that are stopped", has.openMessages),
    listed("Secrets that are deleted", has.variables),
    listed("MCP tokens that are deleted", has.mcpTokens),
    has.credential &&
      (listed("Its model credential stays, under another name, for", has.credentialUsers) ||
        "The model credential that has its name is deleted."),
    counted("Schedules that are deleted", has.jobs.length),
    counted("Tokens that are revoked", has.tokens),
    counted("Signed-in clients that are revoked", has.clients),
    listed("Tools that are no longer always allowed", has.allowedTools),
    listed("Channels that are left with no agent", has.channels),
    listed("Agents that no longer list it", has.listedBy),
    counted("Schedules that no longer deliver to it", has.deliveringJobs.length),
    has.getsNotices && "Notices no longer go to its channel.",
  ];
  return lines.filter((line) => line !== false);
}

/** What has become of the agent that was renamed away from a name. Both are absent if none was. */
export const FormerName = z.object({
  renamedTo: z.string().optional().describe("Its name now, while it is in service."),
  removedAs: z.string().optional().describe("The name that its messages are kept under, if it has been removed since."),
});
export type FormerName = z.infer<typeof FormerName>;

export function describeRename({ renamedTo, removedAs }: FormerName): string | undefined {
  if (renamedTo) return `That agent has been renamed to ${renamedTo}.`;
  return removedAs && `That agent was renamed and then removed. What is kept of it is under ${removedAs}.`;
}

export function unknownAgent(name: string, former: FormerName): TandemError {
  const fix = describeRename(former) ?? "`tandem agent list` shows those there are.";
  return new TandemError("unknown_agent", `There is no agent named "${name}". ${fix}`);
}
