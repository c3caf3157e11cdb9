import { createHmac, randomUUID } from "node:crypto";
import * as discord from "./discord.ts";
import { startDovecot } from "./mail/dovecot.ts";
import * as mail from "./mail/mailbox.ts";
import { poll } from "./poll.ts";
import * as slack from "./slack.ts";
import { OWNER, STRANGER } from "./telegram/rig.ts";
import { startTelegram } from "./telegram/server.ts";

/**
 * For each transport, its service:
 * - the `config` that an owner would give it, and the `violations` of its rules so far
 * - if it sends: `seen()`, which is what the owner's chat shows
 * - if it receives: the `owner`'s id, unless no person writes there; `write(text, isStranger)`, which gives a function that
 *   delivers the same message again; and `isDrained(channel)`, whether it has handed over all that it has
 * - `isListening(channel)`, if it does not deliver what comes before that
 *
 * `channel` has `state(key)`, which reads the channel's state, and `hook(request)`.
 */
export const SERVICES = {
  async telegram(resources) {
    const server = resources.use(await startTelegram());
    const bot = server.addBot();
    const chat = bot.privately(OWNER);
    return {
      ...{ config: { token: bot.token, apiRoot: server.url }, owner: String(OWNER.id), violations: server.violations },
      write(text, isStranger) {
        const message = (isStranger ? bot.privately(STRANGER) : chat).write(text);
        return () => bot.updates.push({ message });
      },
      isDrained: () => bot.updates.unconfirmed().length === 0,
      seen: () =>
        chat.messages().map(({ message_id, text, file, reply_markup }) => ({
          id: String(message_id),
          text,
          files: file ? [file.name] : [],
          asks: Boolean(reply_markup),
        })),
    };
  },

  async slack(resources) {
    const workspace = resources.use(await slack.startSlack());
    return {
      ...{ config: workspace.config(), owner: slack.OWNER, violations: workspace.violations },
      write(text, isStranger) {
        const message = workspace.chat(isStranger ? slack.STRANGER : slack.OWNER).write(text.replace(/^\//, "!"));
        return () => poll(() => workspace.announce(`D${message.user}`, message)).toBe(true);
      },
      isDrained: workspace.isDrained,
      seen: workspace.chat(slack.OWNER).seen,
    };
  },

  async discord(resources) {
    const bot = resources.use(await discord.startDiscord());
    return {
      ...{ config: bot.config(), owner: discord.OWNER, violations: bot.violations },
      write(text, isStranger) {
        const message = bot.chat(isStranger ? discord.STRANGER : discord.OWNER).write(text);
        return () => bot.announce(message);
      },
      isDrained: async ({ state }) => bot.isDrained(await state("session")),
      seen: bot.chat(discord.OWNER).seen,
    };
  },

  async email(resources) {
    const mailbox = resources.use(await mail.startMailbox(resources.use(await startDovecot())));
    return {
      ...{ config: mailbox.config, owner: mail.OWNER, violations: [] },
      async write(text, isStranger) {
        const source = await mailbox.write({
          from: isStranger ? mail.STRANGER : mail.OWNER,
          text,
          references: "<first@home.test>",
        });
        return () => mailbox.deliver(source);
      },
      isListening: async ({ state }) => (await state("cursor")) !== undefined,
      isDrained: async ({ state }) => (await state("cursor")).uid === mailbox.lastUid,
      seen: () =>
        mailbox.sent.map(({ messageId: id, text, attachments, from }) => ({
          ...{ id, text: text.trimEnd(), files: attachments.map(({ filename }) => filename) },
          asks: from.name === "Tandem needs you",
        })),
    };
  },

  webhook() {
    const [secret, waiting] = [randomUUID(), []];
    return {
      ...{ config: { secret }, violations: [] },
      write(text, isStranger) {
        const body = JSON.stringify({ text, at: randomUUID() });
        const signature = createHmac("sha256", isStranger ? "a guess" : secret)
          .update(body)
          .digest("hex");
        const deliver = () =>
          waiting.push({ method: "POST", body, headers: { "x-hub-signature-256": `sha256=${signature}` } });
        deliver();
        return deliver;
      },
      /** A sender that retries does so until it is told that all went well, or that it never will. */
      async isDrained({ hook }) {
        while (waiting.length > 0 && (await hook(waiting[0])).status < 500) waiting.shift();
        return waiting.length === 0;
      },
      textIn: (message) => JSON.parse(/^\{.*\}$/m.exec(message)[0]).text,
    };
  },

  "http-ui"() {
    const seen = new Map();
    const follow = ({ event, data }) =>
      seen.set(data.id, { ...seen.get(data.id), ...data, asks: event === "permission" });
    return { config: {}, violations: [], follow, seen: () => [...seen.values()] };
  },
};
