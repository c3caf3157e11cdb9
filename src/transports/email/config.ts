import { z } from "zod";
import { EVENT_CONFIG } from "../common/fields.ts";

export const Address = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[^\s\p{C}:<>()[\]",;@\\]{1,64}@[^\s\p{C}:<>()[\]",;@\\]{1,190}$/u, "must be a mail address, without a name");

const server = (scheme: string) =>
  z
    .string({
      error: ({ input }) => (input === undefined ? `is required, unless "preset" names a provider` : undefined),
    })
    .trim()
    .regex(new RegExp(`^${scheme}s?://[^\\s/@?#]+/?$`), {
      error: `must be an address such as ${scheme}s://mail.example.com, with no password`,
      abort: true,
    })
    .refine(URL.canParse, "must have a valid host and port");

export const MailConfig = z
  .strictObject({
    address: Address,
    password: z.string().trim().min(1).max(1000),
    imap: server("imap"),
    smtp: server("smtp").optional(),
    user: z.string().trim().min(1).max(300).optional(),
    watch: z.string().trim().min(1).max(300).optional(),
    ...EVENT_CONFIG,
  })
  .refine(({ smtp, watch }) => smtp ?? watch, {
    path: ["smtp"],
    error: "is required, unless the channel only watches a folder",
  })
  .refine(({ watch, prompt, deliverTo }) => watch ?? !(prompt ?? deliverTo), {
    path: ["watch"],
    error: "must name a folder, since only a channel that watches one has a prompt or answers elsewhere",
  });
export type MailConfig = z.infer<typeof MailConfig>;
