import { z } from "zod";
import { TandemError } from "./errors.ts";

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
