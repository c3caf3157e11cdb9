import { buffer } from "node:stream/consumers";
import { requireChannel } from "../agents/routing.ts";
import type { ChannelRuntime } from "../channels/channel-runtime.ts";
import { chatKey, chatOfThread } from "../conversations/chats.ts";
import { checkSize } from "../conversations/enqueue.ts";
import { loadFile } from "../conversations/history.ts";
import { isOpen } from "../conversations/message-state.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import { findBySource, type Inbound, listFiles, selectInbound, textOf } from "../conversations/rows.ts";
import { type Audiences, includes } from "../core/audience.ts";
import { ignoring, TandemError } from "../core/errors.ts";
import { AGENT, decodeUpload, type FileContent } from "../core/message.ts";
import type { AnswerOf, InputOf } from "../core/ports/attached.ts";
import { type Db, transact } from "../db/database.ts";
import { type Claims, lastClaimedBy } from "./claims.ts";
import { requireAttached, takesClients } from "./offers.ts";
import type { Poster } from "./poster.ts";
import type { Caller } from "./presence.ts";
import type { ClientResponder } from "./responder.ts";

const REPEATED = "This reply was already stored, and has not been sent again.";
const STILL_OPEN = (id: string) => `Message ${id} is still yours. Answer it with inReplyTo, or release it.`;
const QUEUED = "It is stored, and will be sent as soon as the channel's service takes it.";

interface AnswersDeps {
  db: Db;
  messages: MessageStore;
  claims: Claims;
  responder: ClientResponder;
  channelRuntime: ChannelRuntime;
  poster: Poster;
}

type Content = { text: string; files: FileContent[] };

const asText = (id: string | number | undefined) => (id === undefined ? undefined : String(id));

/** What a client writes to its channel. Any client may end any message, since one that reconnects is a new one. */
export function createAnswers({ db, messages, claims, responder, channelRuntime, poster }: AnswersDeps) {
  const inboundOf = (from: Db, channel: string) => selectInbound(from).where("channel", "=", channel);

  /** A client that answers a channel answers everyone in it. In any other channel it keeps to what its token sees. */
  const reaches = async (channel: string, audiences: Audiences, { audience }: { audience: string }) =>
    includes(audiences, audience) || takesClients(db, channel);

  function requireInbound(from: Db, channel: string, id: string): Promise<Inbound> {
    const missing = () =>
      new TandemError(
        "not_found",
        `${channel} has no inbound message "${id}". Use an id from pending or next-message.`,
      );
    return inboundOf(from, channel).where("id", "=", id).executeTakeFirstOrThrow(missing);
  }

  /** The latest message that a transport knows by this id. */
  async function quoted(channel: string, messageId: string, chat: string | undefined): Promise<Inbound | undefined> {
    const candidates = await inboundOf(db, channel)
      .where("extra_json", "like", `%"message_id":${JSON.stringify(messageId)}%`)
      .orderBy("seq", "desc")
      .limit(100)
      .execute();
    const matching = candidates.filter(({ extra_json }) => {
      const meta: Record<string, string> = JSON.parse(extra_json);
      return meta.message_id === messageId && meta.chat_id === (chat ?? meta.chat_id);
    });
    if (new Set(matching.map(({ thread_id }) => thread_id)).size <= 1) return matching[0];
    throw new TandemError("invalid_request", `Several chats have a message ${messageId}. Add "chat_id".`);
  }

  /** A client's message, by our id or by its transport's. */
  function sentAs(channel: string, id: string, chat: string | undefined) {
    const receipt = JSON.stringify({ chat_id: chat ?? "%", message_id: id });
    return db
      .selectFrom("messages")
      .select(["id", "audience"])
      .where((row) => row.and({ channel, direction: "outbound", sender: AGENT }))
      .where((row) => row.or([row("id", "=", id), row("extra_json", "like", receipt)]))
      .orderBy("seq", "desc")
      .limit(1)
      .executeTakeFirst();
  }

  /** A transport counts each chat's messages apart, so in the wrong chat an id is another message. */
  async function chatFor(channel: string, named: string | number | undefined): Promise<string | undefined> {
    if (named !== undefined) return String(named);
    const chats = db
      .selectFrom("threads")
      .select("id")
      .where("channel", "=", channel)
      .where("key", "like", chatKey("%"));
    const [only, other] = await chats.limit(2).execute();
    if (other) throw new TandemError("invalid_request", `${channel} has several chats. Add "chat_id".`);
    return only && chatOfThread(db, channel, only.id);
  }

  /** The id of a message's reply, if that says just this. */
  async function sameReply(from: Db, { id }: Inbound, { text, files }: Content): Promise<string | undefined> {
    const reply = await findBySource(from, { source: "outbound", source_id: `reply:${id}` });
    if (!reply || textOf(reply) !== text) return undefined;
    const sizes = (await listFiles(from, [reply.id])).map(({ size }) => size);
    return sizes.join() === files.map(({ bytes }) => bytes.length).join() ? reply.id : undefined;
  }

  async function answer(channel: string, id: string, content: Content): Promise<AnswerOf<"reply">> {
    const outcome = await poster.whenSent(async (tx) => {
      const inbound = await requireInbound(tx, channel, id);
      const isRepeat = !isOpen(inbound);
      if (!isRepeat) {
        await requireAttached(tx, channel);
        await responder.answer(tx, inbound, {
          event: "answer",
          reply: content.text,
          files: content.files,
          sender: AGENT,
        });
      }
      const reply = await sameReply(tx, inbound, content);
      if (reply) return { id: reply, channel: inbound.answer_channel, isRepeat };
      const chat = await chatOfThread(tx, channel, inbound.thread_id);
      throw new TandemError(
        "conflict",
        `Message ${id} is already ${inbound.state}, so this reply was not stored. To say more, reply without inReplyTo${chat ? `, and with chat_id ${chat}` : ""}.`,
      );
    });
    return describeSent(outcome);
  }

  return {
    /** A second reply with the same `key` is the same reply. */
    async reply(caller: Caller, input: InputOf<"reply">, key?: string): Promise<AnswerOf<"reply">> {
      const { channel } = caller;
      const content = { text: input.text, files: input.files.map(decodeUpload) };
      const [replyTo, chat] = [asText(input.reply_to), asText(input.chat_id)];
      checkSize(content);
      if (input.inReplyTo !== undefined) return answer(channel, input.inReplyTo, content);

      const hasTransport = (await channelRuntime.find(channel)) !== undefined;
      let about: Inbound | undefined;
      if (replyTo !== undefined) {
        const isOurId = !hasTransport || (await inboundOf(db, channel).where("id", "=", replyTo).executeTakeFirst());
        if (isOurId) return answer(channel, replyTo, content);
        // A transport's message may be quoted any number of times. Only the first is its answer.
        about = await quoted(channel, replyTo, chat);
        if (about && (isOpen(about) || (await sameReply(db, about, content))))
          return answer(channel, about.id, content);
      }
      const last = await lastClaimedBy(db, caller);
      if (last === "several chats" && chat === undefined && !about)
        throw new TandemError("invalid_request", 'You have claimed messages of several chats. Add "chat_id".');
      const claimed = last === "several chats" ? undefined : last;
      const threadId = chat === undefined ? (about ?? claimed)?.thread_id : undefined;
      const outcome = await poster.post(channel, {
        ...content,
        threadId,
        replyTo,
        key: key && `session:${channel}:${key}`,
        chat: hasTransport ? (chat ?? (threadId && (await chatOfThread(db, channel, threadId)))) : undefined,
      });
      return describeSent(outcome, claimed && STILL_OPEN(claimed.id));
    },

    release: (channel: string, { id, dismiss }: InputOf<"release">): Promise<void> =>
      transact(db, async (tx) => {
        const inbound = await requireInbound(tx, channel, id);
        await requireAttached(tx, channel);
        if (!dismiss) return claims.release(tx, inbound);
        if (isOpen(inbound)) await responder.answer(tx, inbound, { event: "answer", reason: { code: "dismissed" } });
      }),

    react: async (channel: string, { message_id, emoji, chat_id }: InputOf<"react">) =>
      channelRuntime.react(channel, { emoji, messageId: String(message_id), chat: await chatFor(channel, chat_id) }),

    /** The stored message changes too, unless it went in several parts. */
    async edit(channel: string, { message_id, text, chat_id }: InputOf<"edit">, audiences: Audiences): Promise<void> {
      checkSize({ text });
      const id = String(message_id);
      const chat = await chatFor(channel, chat_id);
      const own = await sentAs(channel, id, chat);
      if (own ? !(await reaches(channel, audiences, own)) : (await requireChannel(db, channel)).isScratch) {
        throw new TandemError(
          "not_found",
          `No session has sent a message "${id}" to ${channel}. Use an id from reply.`,
        );
      }
      await channelRuntime.edit(channel, { text, messageId: id, chat });
      if (!own) return;
      await transact(db, (tx) => messages.reword(tx, own.id, text));
    },

    /** A file of one of the channel's messages, by our id or by its transport's. */
    async file(channel: string, id: string, audiences: Audiences): Promise<FileContent> {
      const stored = await loadFile(db, id).catch(ignoring("not_found"));
      if (stored?.channel === channel && (await reaches(channel, audiences, stored)))
        return { ...stored, bytes: await buffer(stored.chunks()) };
      if (!stored && (await channelRuntime.find(channel))?.download) return channelRuntime.download(channel, id);
      throw new TandemError("not_found", `${channel} has no file "${id}". Use a file_id that came with a message.`);
    },
  };
}

function describeSent({ id, sent, isRepeat }: Awaited<ReturnType<Poster["post"]>>, note?: string): AnswerOf<"reply"> {
  return { id, sent, note: isRepeat ? REPEATED : sent.length === 0 ? QUEUED : note };
}
