import type { z } from "zod";
import type { Finding } from "../finding.ts";
import type { Log } from "../log.ts";
import type { FileContent } from "../message.ts";
import type { AccessFile, AccessRules } from "./access.ts";
import type { PermissionRequest } from "./attached.ts";
import type { Bus } from "./bus.ts";
import { TransportForm } from "./transport-form.ts";

/** A kind of service, such as Telegram. Vault channels need none, since every message is mirrored to a vault. */
export interface Transport<Config = Record<string, unknown>> extends Omit<TransportForm, "name" | "fields"> {
  /** Checks what the owner gives, secrets included. */
  config: z.ZodObject & z.ZodType<Config>;
  /** How the web app and the CLI ask for each field of `config`. */
  fields: Record<keyof Config, Omit<TransportForm["fields"][number], "name" | "isRequired">>;
  /** Checks the id of a person or a group. By default, any word without a colon is one. */
  id?: z.ZodType<string>;
  /** The milliseconds between messages to one person, to one group, and in all. A chat may have a burst of three. */
  pace?: { person: number; group: number; all: number };
  /** Who the channel is to the service. Two channels cannot be the same one, and a new one starts with no state. */
  identify?(config: Config): string;
  /** Tries a new set-up at the service, and throws a `TandemError` if that refuses it. */
  verify?(config: Config): Promise<void>;
  /** Called on each machine that needs the channel, and again when its set-up changes. It starts nothing. */
  open(config: Config, host: ChannelHost): Promise<Channel>;
}

export function formOf([name, transport]: [string, Transport]): TransportForm {
  const { config } = transport;
  const fields = Object.entries(transport.fields).map(([field, words]) => ({
    ...words,
    name: field,
    isRequired: !config.shape[field].safeParse(undefined).success,
  }));
  return TransportForm.parse({ ...transport, name, fields });
}

/**
 * One channel's wire format. `src/channels` decides who is admitted, paces the calls, and tries them again.
 *
 * A `chat` is a person's id or a group's, with `:TOPIC` after it for one of several conversations there. A method
 * throws `CallFailed` when the service fails, and a `TandemError` below 500 to refuse for good.
 */
export interface Channel<Item = unknown, Part = unknown> {
  /** Checks who sent a `POST /hooks/CHANNEL`. The items are stored before `answer`, by default a 204, is given. */
  receive?(request: { headers: Headers; body: Buffer }): Promise<{ items: Kept<Item>[]; answer?: Response }>;
  /** Called before `listen` at each start, until it succeeds. */
  start?(inbox: Inbox<Item>, signal: AbortSignal): Promise<void>;
  /** One long poll, or one connection until it drops. Called again and again, on one machine at a time. */
  listen?(inbox: Inbox<Item>, signal: AbortSignal): Promise<void>;
  /** Which of a chat's waiting items make one message with the first, and how long a silence shows that it is whole. */
  gather?(first: Item, later: Item[]): { parts: Item[]; waitMs: number };
  /** Says what stored items mean: one, or those that were gathered. Nothing for what no agent should see. */
  read?(items: [Item, ...Item[]]): Promise<Received | undefined>;
  /** In place of `read`, for a channel on which no person writes. The transport has checked where the item is from. */
  readEvent?(item: Item): Promise<OutsideEvent>;

  /** Cuts a message into the JSON values that one call each can send. By default it is one part: its text, which names any files. */
  split?(message: Outgoing): Part[];
  /** Sends one part, and gives the service's id for it. Without it, replies stay in the web chat. */
  send?(chat: string, part: Part, context: PartContext): Promise<string>;
  /** What to send in place of a part that the service has refused, if there is anything simpler. */
  simplify?(part: Part, message: Outgoing, refusal: CallFailed): Part[] | undefined;
  edit?(chat: string, messageId: string, text: string): Promise<void>;
  /** Called once the request that a message asks about has been decided, from anywhere, or has run out. */
  removeButtons?(chat: string, messageId: string): Promise<unknown>;
  react?(chat: string, messageId: string, emoji: string): Promise<void>;
  /** The reaction to each accepted message, at a service that cannot show that the bot is typing. */
  ackReaction?: string;
  download?(fileId: string): Promise<FileContent>;
  previews?: Previews;

  /** A link whose opening sends `code` to the bot, and what to do with it, as in "press Start". */
  invitation?(code: string): Promise<{ url: string; step: string }>;
  /** A file that adds to the stored access rules. `read` gives nothing if there is none, and throws if it is invalid. */
  accessFile?: { path: string; read(): Promise<AccessFile | undefined> };
  /** Words for a failure that means something special at this service. */
  diagnose?(failure: CallFailed): { kind: string; detail: string; fix: string } | undefined;
  /** What the owner should know besides faults and pairing. It asks the service nothing, so any machine can say. */
  status?(rules: { groups: AccessRules["groups"]; file?: AccessFile }): Promise<Omit<Finding, "check">[]>;
}

/** A call to a service that failed. It is shown and logged, so it must hold neither a secret nor what was sent. */
export class CallFailed extends Error {
  /** As in HTTP: 400 or 413 refused for good, 401 bad secret, 403 shut out of the chat, 429 too fast. 0 is no answer. */
  readonly status: number;
  /** Whether the call may have taken effect all the same. */
  readonly isUncertain: boolean;
  readonly retryAfterMs?: number;
  /** The new id of a group that has moved. */
  readonly movedTo?: string;

  constructor(status: number, message: string, more: Partial<Omit<CallFailed, keyof Error | "status">> = {}) {
    super(message);
    this.status = status;
    this.isUncertain = more.isUncertain ?? (status === 0 || status >= 500);
    this.retryAfterMs = more.retryAfterMs;
    this.movedTo = more.movedTo;
  }
}

export function isRefusedCall(error: unknown, words = /./): error is CallFailed & { status: 400 | 413 } {
  return error instanceof CallFailed && [400, 413].includes(error.status) && words.test(error.message);
}

/** The `chat` of an event. */
export const NO_CHAT = "";

/** The id of the person or the group that a chat is with. */
export const partyOf = (chat: string) => chat.split(":")[0] ?? "";

/** Something that a service has delivered, as JSON. A chat's items are read in order. */
export interface Kept<Item = unknown> {
  chat: string;
  item: Item;
}

export interface Inbox<Item = unknown> {
  /** Stores items and changes the channel's state, all or nothing. Acknowledge them only once it resolves. */
  keep(items: Kept<Item>[], state?: Record<string, unknown>): Promise<void>;
  /** The kind of fault that listening has, until `keep` is called or `listen` resolves. */
  readonly fault?: string;
}

/** The facts about a message, from anyone at all. */
export interface Received {
  /** A second message with the same id is the same message. */
  sourceId: string;
  from: { id: string; name: string };
  /** For a message in a group. `words` are the sender's own, in which the owner's patterns may find a mention. */
  group?: { name: string; isMentioned: boolean; words?: string[] };
  /** Of its thread. By default, the group's name or the sender's. */
  title?: string;
  text: string;
  /** Fetched only once the sender is admitted. */
  files?: (Omit<FileContent, "bytes"> & { fetch(): Promise<Uint8Array> })[];
  /** The message as it came, if `text` leaves something out. It is kept as a file, but does not count as sending one. */
  original?: FileContent;
  /**
   * Goes to an attached client, and into the message's note. Tandem itself reads `ts` (when it was written),
   * `message_id` (if it is a number, one that rises within a chat), and `quote`, `quote_from` and `quote_id` (what it replies to).
   */
  meta?: Record<string, string>;
  /** What to tell an admitted sender, such as that a part could not be read. */
  notice?: string;
  /** The code of an invitation, if the message may be one. */
  invitation?: string;
  /** Changes to the channel's state, made once the message is accepted. */
  state?: Record<string, unknown>;
  /** Set if a button was pressed. `text` is then the command that it stands for, or the number of an option from 1. */
  button?: { question?: string; answer?(refusal?: string): void; remove?(): Promise<unknown> };
}

/** Something that has happened elsewhere. The agent gets it as untrusted data, on the owner's behalf. */
export interface OutsideEvent {
  /** A second event with the same id is the same event. */
  sourceId: string;
  /** One line for the list of deliveries, and the title of a thread. */
  summary: string;
  /** What the owner has written for the agent to do with it. */
  prompt: string;
  /** The channel for the answer. */
  deliverTo?: string;
  data: string;
  files?: FileContent[];
}

export interface Outgoing {
  id: string;
  /** Markdown. */
  text: string;
  /** The pieces of `text`, with tool calls between them. A long run of those before the answer may be folded. */
  texts?: string[];
  /** Set on Tandem's own words. */
  isNotice?: boolean;
  /** Set when the turn ended before Claude had finished. */
  isPartial?: boolean;
  files: FileContent[];
  /** The service's id of a message to quote. */
  replyTo?: string;
  /** The `meta` of the message that this one answers. */
  answers?: Record<string, string>;
  /** Set on Tandem's own request for an approval or an answer, and never from what a model wrote. */
  request?: {
    id: string;
    kind: "tool" | "question" | "relay";
    options: string[];
    /** When it lapses unanswered. */
    expiresAt: string;
    relayed?: PermissionRequest;
    /** A tool call that cannot be allowed for good. */
    onlyOnce?: boolean;
  };
}

export interface PartContext {
  message: Outgoing;
  isFirst: boolean;
  isLast: boolean;
  /** Whether an earlier attempt, which broke off, may have delivered this part. */
  isRepeat: boolean;
}

/** The ways in which a service can show a turn that is still running. */
export interface Previews {
  /** Called every four seconds. */
  typing?(chat: string): Promise<unknown>;
  /** Posts a silent message, or edits the one with this id. Gives the id, unless there was nothing to show. */
  show(chat: string, markdown: string, messageId?: string): Promise<string | undefined>;
  remove(chat: string, messageId: string): Promise<unknown>;
  /** A draft is used where it works. It lapses by itself, so it is renewed every ten seconds. */
  drafts?: { workIn(chat: string): boolean; show(chat: string, markdown: string, draftId: number): Promise<unknown> };
}

/** JSON values that a channel keeps. They last until it is removed. */
export interface ChannelState {
  get<Value>(key: string): Promise<Value | undefined>;
  /** By the rest of their keys. */
  list<Value>(prefix: string): Promise<Map<string, Value>>;
  /** All or nothing. `undefined` removes a key. */
  set(changes: Record<string, unknown>): Promise<void>;
}

/** All that a transport has of the daemon. */
export interface ChannelHost {
  name: string;
  log: Log;
  bus: Bus;
  /** `policy`, and the prefixes `allowed:`, `revoked:`, `request:`, `invite:`, `moved:`, `fault:`, `preview:` and `deliveries:` are taken. */
  state: ChannelState;
  /** Aborts when a stopping daemon has waited long enough for the calls under way. */
  stopping: AbortSignal;
  /** The control commands, for a menu. */
  commands: { name: string; does: string }[];
  /** The `sourceId`s that begin with `prefix` among the accepted messages, oldest first. */
  accepted(prefix: string): Promise<string[]>;
  /** The `meta` of the latest message that was accepted from a chat, if it has a thread. */
  latestMeta(chat: string): Promise<Record<string, string> | undefined>;
  /** The people and groups that the owner has let in, each with the time at which that was. Nobody else needs catching up with. */
  admitted(): Promise<Map<string, Date>>;
  /** Shows the owner, among the channel's deliveries, that something has reached no agent, and why. */
  noteRefusal(summary: string, reason: string): Promise<void>;
  /** A group has a new id, and keeps its thread, its rules and what waits for it. */
  moveGroup(from: string, to: string): Promise<void>;
  /** Someone has left a group, or been removed from it. The preview links that it has been sent stop working. */
  noteDeparture(group: string): Promise<void>;
}
