import type { Transport } from "../../core/ports/channel.ts";
import { EVENT_FIELDS } from "../common/fields.ts";
import { Address, MailConfig } from "./config.ts";

const presetOf = (label: string, domain: string) => ({
  label,
  config: { imap: `imaps://imap.${domain}`, smtp: `smtps://smtp.${domain}` },
});

export const email: Transport<MailConfig> = {
  service: "Email",
  label: "A mailbox",
  config: MailConfig,
  steps: [
    { text: "Give the agent a mailbox of its own. To have it read yours and answer nobody, name a folder to watch." },
    {
      text: "Make an app password for that mailbox. Gmail needs 2-step verification for it. Fastmail has it under Privacy & Security.",
      link: { label: "Open Gmail’s app passwords", url: "https://myaccount.google.com/apppasswords" },
    },
  ],
  presets: { gmail: presetOf("Gmail", "gmail.com"), fastmail: presetOf("Fastmail", "fastmail.com") },
  fields: {
    address: { kind: "text", label: "Address", hint: "The mailbox’s own.", placeholder: "agent@example.com" },
    password: { kind: "secret", label: "App password", hint: "Not the one with which you sign in." },
    imap: {
      kind: "url",
      label: "IMAP server",
      hint: "With imap://, it has to offer STARTTLS.",
      placeholder: "imaps://mail.example.com",
    },
    smtp: {
      kind: "url",
      label: "SMTP server",
      hint: "With smtp://, it has to offer STARTTLS on port 587.",
      placeholder: "smtps://mail.example.com",
    },
    user: { kind: "text", label: "Login", hint: "Only if it is not the address." },
    watch: {
      kind: "text",
      label: "Folder to watch",
      hint: "Such as INBOX. The agent then gets each new mail in it, from anyone, and sends none.",
    },
    prompt: { ...EVENT_FIELDS.prompt, hint: "For a watched folder: what the agent is to do with each mail." },
    deliverTo: {
      ...EVENT_FIELDS.deliverTo,
      hint: "For a watched folder. Without it, the answers stay in the web chat.",
    },
  },
  id: Address,
  idHint: "A mail address. Its domain has to sign its mail with DKIM, as the large providers do.",
  ignoresStrangers: true,
  pace: { person: 2000, group: 2000, all: 200 },
  identify: ({ address, watch }) => (watch ? `${address}/${watch}` : address),
  verify: async (config) => (await import("./servers.ts")).checkServers(config),
  open: async (config, host) => (await import("./channel.ts")).openMailbox(config, host),
};
