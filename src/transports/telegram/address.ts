import type { Message } from "grammy/types";
import { z } from "zod";
import { TandemError } from "../../core/errors.ts";

export const telegramId = z
  .union([z.string().trim(), z.int().transform(String)])
  .pipe(z.string().regex(/^-?[1-9]\d{0,15}$/, "must be a Telegram id, which is a number, and not a @name"));

/** A chat, or a topic in one. As text, it is `CHAT` or `CHAT:TOPIC`. */
export interface Address {
  chat_id: number;
  message_thread_id?: number;
}

export function parseAddress(chat: string): Address {
  const [, id, topic] = /^(-?\d{1,16})(?::(\d{1,10}))?$/.exec(chat) ?? [];
  if (id) return { chat_id: Number(id), message_thread_id: topic ? Number(topic) : undefined };
  throw new TandemError("invalid_request", `"chat_id" must be as in an inbound message's meta, such as 12345678.`);
}

/** `message_thread_id` also marks a chain of replies, which is no topic. */
export function chatOf(message: Pick<Message, "chat" | "message_thread_id" | "is_topic_message">): string {
  const { chat, message_thread_id, is_topic_message } = message;
  return is_topic_message && message_thread_id ? `${chat.id}:${message_thread_id}` : String(chat.id);
}

export const isGroup = (chat: number | string) => String(chat).startsWith("-");
