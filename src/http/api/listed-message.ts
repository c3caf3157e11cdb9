import { z } from "zod";
import { Message } from "../../core/message.ts";

/** A message in a channel's list. */
export const ListedMessage = Message.extend({
  toolCalls: z.number().optional().describe("How many its timeline holds, if any."),
  asks: z.boolean().optional().describe("It is Tandem's notice of an approval or a question."),
});
export type ListedMessage = z.infer<typeof ListedMessage>;
