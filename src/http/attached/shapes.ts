import { z } from "zod";
import { AttachedSession, QueuedMessage } from "../../core/ports/attached.ts";

export const SessionsOverview = z.object({
  attached: z.boolean().describe("False while Tandem answers the channel itself."),
  url: z.string().describe("Its MCP endpoint."),
  connect: z.string().describe("The command that adds it to Claude Code."),
  signIn: z.array(z.string()).describe("The commands that then sign it in."),
  sessions: z.array(AttachedSession),
  pending: z.number(),
  queue: z.array(QueuedMessage).describe("Up to 100 claimed messages, then the first 100 that wait."),
});
export type SessionsOverview = z.infer<typeof SessionsOverview>;
