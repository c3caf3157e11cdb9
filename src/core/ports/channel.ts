import type { z } from "zod";
import type { Finding } from "../finding.ts";
import type { Log } from "../log.ts";
import type { FileContent } from "../message.ts";
import type { Access } from "./access.ts";
import type { PermissionRequest } from "./attached.ts";
import type { Bus } from "./bus.ts";

/** A kind of channel, such as Telegram. Vault channels need none, since every message is mirrored to a vault. */
export interface Transport<Given = unknown, Config = unknown> {
  /** What the owner gives as `config`, apart from `agent`. */
  readonly config: z.ZodType<Given>;
  /** Checks what the owner gave, and says what to store. `old` is what the channel had. */
  setUp(given: Given, old?: Setup<Config>): Promise<Setup<Config>>;
  /** Called on each machine that needs the channel, and again when its set-up changes. It starts nothing. */
  open(setup: Setup<Config>, host: ChannelHost): Promise<Channel>;
  /** Whether its channels have `listen`. */
  readonly listens?: boolean;
}

export interface Setup<Config = unknown> {
  /** Shown to the owner. */
  config: Config;
  /** Sealed, and never shown. */
  secret?: string;
  /** Who the channel is to the service. Two channels cannot be the same one, and a new one starts with no state. */
  identity?: string;
}

/**
 * One channel's end of its transport. Any method may throw `RetryLater`; a `TandemError` below 500 refuses for good.
 * A `chat` is the transport's own name for a conversation. Without one, the owner's is meant.
 */
export interface Channel {
  /** Called in order for each chat, until it succeeds. */
  send(message: Outgoing, progress: Progress): Promise<Receipt>;
  edit?(change: { chat?: string; messageId: string; text: string }): Promise<void>;
  react?(reaction: { chat?: string; messageId: string; emoji: string }): Promise<void>;
  download?(fileId: string): Promise<FileContent>;
  /** Receives until `signal` aborts, in one place at a time. */
  listen?(inbox: Inbox, signal: AbortSignal): Promise<void>;
  /** Deals with an item that `listen` kept. Called in order for each chat, until it succeeds. */
  take?(item: unknown, progress: Progress): Promise<void>;
  /** How the channel is doing, with the fix for each fault. */
  status?(): Promise<Finding[]>;
  /** For a channel that strangers can reach. */
  access?: Access;
}

export interface Outgoing {
  id: string;
  chat?: string;
  /** Markdown. */
  text: string;
  /** The pieces of `text`, with tool calls between them. A long run of those before the answer may be folded. */
  texts?: string[];
  /** Set when the turn ended before Claude had finished. */
  isPartial?: boolean;
  files: FileContent[];
  /** The transport's id of a message to quote. */
  replyTo?: string;
  /** The `meta` of the message that this one answers. */
  answers?: Record<string, string>;
  /** Set on Tandem's own request for an approval or an answer, and never from what a model wrote. */
  request?: {
    id: string;
    kind: "tool" | "question" | "relay";
    options: string[];
    relayed?: PermissionRequest;
    /** A tool call that cannot be allowed for good. */
    onlyOnce?: boolean;
  };
  /** Set on what the channel itself asked to `say`. */
  isAside?: boolean;
}

export interface Receipt {
  /** The transport's ids of what it sent. */
  ids: string[];
  /** Where it went, if the transport has chats. */
  chat?: string;
}

/** How far the earlier attempts at one piece of work came. */
export interface Progress {
  readonly saved: unknown;
  /** Durable once it resolves. Throws if the work has passed to someone else. */
  save(value: unknown): Promise<void>;
}

export interface Inbox {
  /** Stores items for `take` and changes the channel's state, all or nothing. Throws if another listener has taken over. */
  keep(items: { chat: string; item: unknown }[], state?: Record<string, unknown>): Promise<void>;
}

interface Chat {
  id: string;
  title: string;
  /** Whether what names no chat comes here. */
  isOwners?: boolean;
}

/** A message from a person whom the transport has admitted. */
export interface Arrival {
  /** A second arrival with the same id is the same message. */
  sourceId: string;
  /** Each chat is a thread. */
  chat: Chat;
  sender: string;
  text: string;
  files?: FileContent[];
  /**
   * Goes to an attached session, and into the message's note. Tandem itself reads `ts` (when it was written),
   * `message_id` (a number that rises within a chat), and `quote`, `quote_from` and `quote_id` (what it replies to).
   */
  meta: Record<string, string>;
  mayApprove: boolean;
  /** Whether the owner wrote it, in whichever chat. Only the owner can allow a tool for good. */
  byOwner?: boolean;
  /** The question whose button was pressed. `text` is then the number of that option, counting from 1. */
  answers?: string;
}

/** JSON values that a channel keeps for itself. They last until it is removed. */
export interface ChannelState {
  get<Value>(key: string): Promise<Value | undefined>;
  /** By the rest of their keys. */
  list<Value>(prefix: string): Promise<Map<string, Value>>;
  /** All or nothing. `undefined` removes a key. */
  set(changes: Record<string, unknown>): Promise<void>;
  /** Sets `prefix + name`, unless `most` other keys have that prefix. Says whether it did. */
  setIfRoom(prefix: string, name: string, value: unknown, most: number): Promise<boolean>;
}

/** All that a channel has of the daemon. */
export interface ChannelHost {
  name: string;
  log: Log;
  bus: Bus;
  state: ChannelState;
  /** Aborts when a stopping daemon has waited long enough for the calls under way. */
  stopping: AbortSignal;
  /** The control commands, for a menu. */
  commands: { name: string; does: string }[];
  /** Once it resolves, the message is stored and will get an answer or a reason. */
  accept(arrival: Arrival): Promise<void>;
  /** The `sourceId`s that begin with `prefix` among the accepted messages, oldest first. */
  accepted(prefix: string): Promise<string[]>;
  /** Queues words of the channel's own, which belong to no thread. */
  say(chat: string, text: string): Promise<void>;
  /** Has whatever waits after a `RetryLater` try again at once. */
  resume(): Promise<void>;
  /** Nothing for a thread that is no chat of this channel. */
  chatOf(threadId: string): Promise<string | undefined>;
  /** A chat has a new id, and keeps its thread. */
  moveChat(from: string, to: string): Promise<void>;
}
