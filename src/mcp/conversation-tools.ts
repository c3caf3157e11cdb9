import { z } from "zod";
import { clip } from "../core/text.ts";
import { mayWrite, type Tool } from "../core/tools.ts";
import type { Actions } from "../turns/actions.ts";
import { tool } from "./tool.ts";

const LISTED_TEXT_LENGTH = 4000;

/** Tools with which an agent reads and writes channels, and asks other agents. */
export function conversationTools(actions: Actions): Tool[] {
  const { name, channels, delegates, tools } = actions.agent;
  const channel = (access: string[]) => {
    const names = [name, ...channels.filter((listed) => access.includes(listed.access)).map((listed) => listed.name)];
    return z
      .string()
      .optional()
      .describe(`Default: this chat. Yours include: ${names.join(", ")}.`);
  };

  const delegate = tool({
    name: "delegate",
    description: `Hands a task to another agent (${delegates.join(", ")}). It sees nothing but your text. Do not wait: end your turn, and its answer will come as a new message that starts with [callback].`,
    input: z.object({
      agent: z.string(),
      text: z.string(),
      subject: z.string().max(200).optional().describe("Continues that thread of a multi-threaded agent."),
      correlation_id: z
        .string()
        .regex(/^[\w.:-]{1,100}$/)
        .optional(),
    }),
    run: async ({ agent, correlation_id, ...task }) => ({
      delegated: agent,
      correlation_id: await actions.delegate({ ...task, to: agent, correlationId: correlation_id }),
    }),
  });

  const reading = [
    tool({
      name: "list-messages",
      description: "Lists a channel's latest messages, oldest first.",
      input: z.object({
        channel: channel(["read", "write"]),
        limit: z.int().min(1).max(100).default(20),
        before: z.string().optional().describe("A message's id, to page back from."),
      }),
      async run({ limit, before, channel }) {
        const listed = [];
        // Pages end by size, and texts are cut here, so it may take several.
        for (let hasMore = true; hasMore && listed.length < limit; before = listed[0]?.id) {
          const page = await actions.listMessages({ channel, before, limit: limit - listed.length });
          for (const { id, ts, direction, sender, text } of page.messages.toReversed())
            listed.unshift({ id, ts, direction, sender, text: clip(text, LISTED_TEXT_LENGTH) });
          hasMore = page.hasEarlier;
        }
        return listed;
      },
    }),
  ];
  const posting = [
    tool({
      name: "send-message",
      description:
        "Posts a message to a channel now. Your answer is sent as the reply anyway, so do not repeat it here.",
      input: z.object({ text: z.string(), channel: channel(["write"]) }),
      run: ({ text, channel }) => actions.sendMessage(text, channel).then(() => "Sent."),
    }),
    tool({
      name: "send-file",
      description: "Sends a file that you can read, of up to 50 MB, to the person.",
      input: z.object({ path: z.string().min(1), caption: z.string().optional(), channel: channel(["write"]) }),
      run: ({ path, caption, channel }) => actions.sendFile(path, caption, channel).then(() => "Sent."),
    }),
  ];
  return [...reading, ...(mayWrite(tools) ? posting : []), ...(delegates.length > 0 ? [delegate] : [])];
}
