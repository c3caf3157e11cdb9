import { randomUUID } from "node:crypto";
import { addedChannels, requireChannel } from "../agents/routing.ts";
import { dispatch, hasTransport } from "../conversations/chats.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import { findBySource, loadThread } from "../conversations/rows.ts";
import { threadFor } from "../conversations/threads.ts";
import { markUnseen } from "../conversations/unseen.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import { AGENT, type FileContent } from "../core/message.ts";
import type { Bus, Topics } from "../core/ports/bus.ts";
import { partyOf } from "../core/ports/channel.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { holderOfAccount } from "../people/accounts.ts";
import type { Lanes } from "../queue/lanes.ts";
import { isAttached } from "./offers.ts";

/** How long a client waits to hear that its message has gone. After that it stays queued. */
const SEND_WAIT_MS = 15_000;

interface Post {
  text: string;
  files?: FileContent[];
  chat?: string;
  threadId?: string;
  /** The transport's id of a message to quote. */
  replyTo?: string;
  /** A second post with the same key is dropped. */
  key?: string;
  id?: string;
  sender?: string;
}

interface Stored {
  id: string;
  channel: string;
  isRepeat: boolean;
}

export type Poster = ReturnType<typeof createPoster>;

/** Sends a client's messages, and tells it what its channel's transport made of them. */
export function createPoster({ db, lanes, bus, messages }: { db: Db; lanes: Lanes; bus: Bus; messages: MessageStore }) {
  /** Stores and queues a message that answers none in particular. */
  async function store(tx: Tx, channel: string, post: Post): Promise<Stored> {
    const { text, files, chat, threadId, replyTo, id = randomUUID(), key = id, sender = AGENT } = post;
    const source = { source: "outbound", source_id: key };
    const earlier = await findBySource(tx, source);
    if (earlier) return { id: earlier.id, channel, isRepeat: true };
    const audience = await audienceOfPlace(tx, channel, post);
    const place = {
      channel,
      audience,
      text,
      threadId,
      chat: chat === undefined ? undefined : { id: chat, title: chat },
    };
    const routing = await requireChannel(tx, channel);
    const thread = await threadFor(tx, place, routing);
    const { id: thread_id, subject } = thread;
    const row = await messages.insert(tx, {
      ...source,
      id,
      text,
      files,
      sender,
      channel,
      thread_id,
      audience,
      person: audience,
      subject,
      direction: "outbound",
    });
    if (!isAttached(routing)) await markUnseen(tx, id, thread);
    await dispatch(tx, lanes, channel, { chat, replyTo, messageId: id, about: id }, audience);
    if (row) await messages.announceMessage(tx, row, row);
    return { id, channel, isRepeat: false };
  }

  /** `sent` has the transport's ids of the message that `write` stores, and is empty if that is still queued. */
  async function whenSent(write: (tx: Tx) => Promise<Stored>) {
    const outcome = Promise.withResolvers<Topics["sent"]>();
    using waiting = new DisposableStack();
    const { id, isRepeat } = await transact(db, async (tx) => {
      const stored = await write(tx);
      if (stored.isRepeat || !(await hasTransport(tx, stored.channel))) outcome.resolve({ ids: [stored.id] });
      else waiting.defer(bus.subscribe("sent", stored.id, outcome.resolve));
      return stored;
    });
    waiting.use(setTimeout(outcome.resolve, SEND_WAIT_MS, { ids: [] }));
    const { ids, error } = await outcome.promise;
    if (error) throw new TandemError("invalid_request", `The reply is stored, but could not be sent. ${error}`);
    return { id, isRepeat, sent: ids };
  }

  return { store, whenSent, post: (channel: string, post: Post) => whenSent((tx) => store(tx, channel, post)) };
}

/** Whose thread or chat a client writes to. Without either, the owner's. */
async function audienceOfPlace(db: Db, channel: string, { threadId, chat }: Post): Promise<string> {
  if (threadId !== undefined) return (await loadThread(db, threadId)).audience;
  const [{ transport = "" } = {}] = await addedChannels(db, channel);
  return (chat && (await holderOfAccount(db, { transport, party: partyOf(chat) }))?.id) || FIRST_OWNER;
}
