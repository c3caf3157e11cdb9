import { z } from "zod";
import { Link } from "../finding.ts";

const Field = z.object({
  name: z.string(),
  label: z.string(),
  hint: z.string(),
  kind: z
    .enum(["text", "paragraph", "secret", "url", "folder", "channel"])
    .describe("A secret is sealed and never shown. Changing a url takes the secrets again. The web app has no folder."),
  isRequired: z.boolean(),
  placeholder: z.string().optional(),
  isMadeUp: z.boolean().optional().describe("A secret that the owner chooses, so a form can offer a random one."),
});

/** What the web app and the CLI know of a transport. */
export const TransportForm = z.object({
  name: z.string(),
  service: z.string().describe("As a sentence names it, such as Telegram."),
  label: z.string().describe("As a list of kinds names it, such as A Telegram bot."),
  steps: z
    .array(z.object({ text: z.string(), link: Link.optional() }))
    .optional()
    .describe("What to do at the service first."),
  presets: z
    .record(z.string(), z.object({ label: z.string(), config: z.record(z.string(), z.string()) }))
    .optional()
    .describe('Values for some fields, which "preset" in a config stands for.'),
  fields: z.array(Field),
  idHint: z.string().optional().describe("What the id of a person or a group looks like."),
  groupPrefix: z.string().optional().describe("What a group's id begins with, and no person's does."),

  ignoresStrangers: z.boolean().optional().describe("It gives out no pairing codes, so people are let in by id."),
  isScratch: z.boolean().optional().describe("It has no chats or pairing, leaves no notes, and forgets at each start."),
});
export type TransportForm = z.infer<typeof TransportForm>;
