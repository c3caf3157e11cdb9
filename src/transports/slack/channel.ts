import type { KnownBlock } from "@slack/web-api";
import { TandemError } from "../../core/errors.ts";
import { type Channel, type ChannelHost, isRefusedCall } from "../../core/ports/channel.ts";
import { gapFindings } from "../common/catch-up.ts";
import { splitMarkdown } from "../common/split.ts";
import { stepsFor } from "../common/steps.ts";
import { connect } from "./api.ts";
import type { SlackConfig } from "./config.ts";
import type { Item } from "./events.ts";
import { listen } from "./listen.ts";
import { createReader, type Me } from "./reading.ts";
import { contentOf, NO_PREVIEW, PART_LENGTH, placeOf, type SlackStep, sendStep, simplify } from "./send.ts";
import { commandMarks, withoutMentions } from "./text.ts";

/** Slack knows a reaction by its name alone. */
const REACTIONS: Record<string, string> = {
  "👀": "eyes",
  "👍": "+1",
  "👎": "-1",
  "✅": "white_check_mark",
  "🎉": "tada",
};

/** One app, put together. */
export function openApp(config: SlackConfig, host: ChannelHost): Channel<Item, SlackStep> {
  const api = connect(config, host.stopping);
  const { fromSlash } = commandMarks(host.commands);
  const partsOf = (markdown: string) => splitMarkdown(withoutMentions(markdown), PART_LENGTH);
  const targetOf = async (chat: string, ts: string) => ({ channel: (await placeOf(api, chat)).channel, ts });

  async function askWhoIAm(): Promise<Me> {
    const { user_id = "", user = "", team = "" } = await api.call((slack) => slack.auth.test());
    return { id: user_id, name: user, team };
  }

  async function update(chat: string, ts: string, content: { text: string; blocks: KnownBlock[] }): Promise<void> {
    const target = await targetOf(chat, ts);
    // An edit otherwise looks for names in the text.
    await api.call((slack) => slack.chat.update({ ...target, ...content, parse: "none" }));
  }

  return {
    start: async (inbox) => inbox.keep([], { me: await askWhoIAm() }),
    listen: (inbox, signal) => listen(api, host, inbox, signal),
    read: createReader(api, host, async () => (await host.state.get<Me>("me")) ?? askWhoIAm()),

    split(message) {
      // A request has buttons, and a `/stop` in its command must stay as it is.
      const text = message.isNotice && !message.request ? fromSlash(message.text) : message.text;
      return stepsFor({ ...message, text }, { render: withoutMentions, length: PART_LENGTH, maxFileMb: 100 });
    },
    send: (chat, step, context) => sendStep(api, chat, step, context),
    simplify,

    async edit(chat, ts, text) {
      const [part, ...more] = partsOf(text);
      if (!part || more.length > 0)
        throw new TandemError("invalid_request", `"text" must be 1 to 7,900 characters. Send more as a reply.`);
      await update(chat, ts, contentOf(part));
    },

    async removeButtons(chat, ts) {
      const { channel } = await placeOf(api, chat);
      // This finds a message also outside a thread, and brings the first of its thread with it.
      const { messages } = await api.call((slack) =>
        slack.conversations.replies({ channel, ts, oldest: ts, latest: ts, inclusive: true }),
      );
      const { text = "", blocks } = messages?.find((one) => one.ts === ts) ?? {};
      if (blocks)
        await update(chat, ts, { text, blocks: (blocks as KnownBlock[]).filter(({ type }) => type !== "actions") });
    },

    ackReaction: "👀",
    async react(chat, timestamp, emoji) {
      const [{ channel }, name] = [await placeOf(api, chat), REACTIONS[emoji] ?? emoji.replaceAll(":", "")];
      await api
        .call((slack) => slack.reactions.add({ channel, timestamp, name }))
        .catch((error) => {
          if (isRefusedCall(error, /invalid_name/))
            throw new TandemError(
              "invalid_request",
              "Slack has no such reaction. Give its name, such as eyes or tada.",
            );
          if (!isRefusedCall(error, /already_reacted/)) throw error;
        });
    },

    previews: {
      async show(chat, markdown, ts) {
        const part = partsOf(markdown).at(-1);
        if (part && ts) await update(chat, ts, contentOf(part));
        if (!part || ts) return ts;
        const place = await placeOf(api, chat);
        return (
          await api.call((slack) =>
            slack.chat.postMessage({ ...place, ...contentOf(part), mrkdwn: false, ...NO_PREVIEW }),
          )
        ).ts;
      },
      async remove(chat, ts) {
        const target = await targetOf(chat, ts);
        await api.call((slack) => slack.chat.delete(target));
      },
    },

    diagnose({ status, message }) {
      if (status === 401) {
        const fix = `Check that the app is installed and Socket Mode is on. Then store its tokens again: \`tandem channel add ${host.name} --transport slack\`. Replies wait until then.`;
        return { kind: "token", detail: `Slack does not accept the app's tokens (${message}).`, fix };
      }
      if (!message.startsWith("missing_scope")) return undefined;
      const fix = "Add it under OAuth & Permissions in the app's settings, and install the app again.";
      return { kind: "scope", detail: `The Slack app lacks a scope (${message}).`, fix };
    },

    async status() {
      const me = await host.state.get<Me>("me");
      return [
        { status: "ok", detail: me ? `@${me.name} is listening in ${me.team}.` : "The app is connecting." },
        ...(await gapFindings(host, "Invite the app to that channel, or give it the scope that it lacks.")),
      ];
    },
  };
}
