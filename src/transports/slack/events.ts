import { z } from "zod";
import type { Arrival } from "../common/catch-up.ts";
import { CHANNEL_PREFIX } from "../common/fields.ts";

/** Slack's id for a message, which is its time: seconds, and six digits more. */
const Ts = z.string().regex(/^\d{1,12}\.\d{6}$/);
const Id = z.string().regex(/^\w{1,40}$/);
const words = z.string().nullish();

const File = z.object({
  id: z.string(),
  name: words,
  mimetype: words,
  subtype: words,
  size: z.number().optional(),
  url_private_download: z.string().optional(),
});
export type SlackFile = z.infer<typeof File>;

/** What a person has written, live or in history. Edits, joins and the like have other subtypes. */
const Message = z.object({
  type: z.literal("message"),
  subtype: z.enum(["file_share", "thread_broadcast", "me_message"]).optional(),
  // Other bots would answer ours for ever.
  bot_id: z.null().optional(),
  user: Id,
  ts: Ts,
  thread_ts: Ts.optional(),
  text: words,
  files: z.array(File).default([]),
  attachments: z.array(z.object({ is_share: z.boolean().optional(), author_name: words, text: words })).default([]),
});
export type Message = z.infer<typeof Message>;

const Press = z.object({
  type: z.literal("block_actions"),
  user: z.object({ id: Id }),
  channel: z.object({ id: Id }),
  message: z.object({ ts: Ts, thread_ts: Ts.optional() }),
  actions: z.tuple([z.object({ value: z.string().optional(), action_ts: z.string() })]),
});
export type Press = z.infer<typeof Press>;

const Event = z.object({ event: z.looseObject({ type: z.string(), channel: Id }) });

export type Item = { chat: string; channel: string } & ({ message: Message } | { press: Press } | { hasLeft: true });

export const positionOf = (ts: string) => BigInt(ts.replace(".", ""));
export const tsOf = (position: bigint) =>
  String(position)
    .padStart(7, "0")
    .replace(/\d{6}$/, ".$&");

/** Direct messages are one chat. In a channel, each thread is one, and a message outside a thread begins its own. */
function chatOf(channel: string, user: string, { ts, thread_ts = ts }: Pick<Message, "ts" | "thread_ts">): string {
  return channel.startsWith("D") ? user : `${CHANNEL_PREFIX}${channel}:${thread_ts}`;
}

/** Nothing for what no person has written. */
export function messageIn(channel: string, given: unknown): Required<Arrival<Item>> | undefined {
  const message = Message.safeParse(given).data;
  if (!message) return undefined;
  const chat = chatOf(channel, message.user, message);
  return { chat, item: { chat, channel, message }, position: positionOf(message.ts) };
}

/** What an envelope holds, if it is anything that we read. A mention also comes as a plain message, which is enough. */
export function arrivalIn(payload: unknown): Arrival<Item> | undefined {
  const press = Press.safeParse(payload).data;
  if (press) {
    const chat = chatOf(press.channel.id, press.user.id, press.message);
    return { chat, item: { chat, channel: press.channel.id, press } };
  }
  const event = Event.safeParse(payload).data?.event;
  if (event?.type !== "member_left_channel") return event && messageIn(event.channel, event);
  const chat = CHANNEL_PREFIX + event.channel;
  return { chat, item: { chat, channel: event.channel, hasLeft: true } };
}
