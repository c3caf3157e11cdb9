import { z } from "zod";

const Field = z.object({
  name: z.string(),
  label: z.string(),
  hint: z.string(),
  kind: z
    .enum(["text", "secret", "url", "folder"])
    .describe("A secret is sealed and never shown. Changing a url takes the secrets again. The web app has no folder."),
  isRequired: z.boolean(),
  placeholder: z.string().optional(),
});

/** What the web app and the CLI know of a transport. */
export const TransportForm = z.object({
  name: z.string(),
  service: z.string().describe("As a sentence names it, such as Telegram."),
  label: z.string().describe("As a list of kinds names it, such as A Telegram bot."),
  fields: z.array(Field),
  idHint: z.string().optional().describe("What the id of a person or a group looks like."),
  groupPrefix: z.string().optional().describe("What a group's id begins with, and no person's does."),
  isScratch: z.boolean().optional().describe("It has no chats or pairing, leaves no notes, and forgets at each start."),
});
export type TransportForm = z.infer<typeof TransportForm>;
