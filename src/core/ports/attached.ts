import { z } from "zod";
import { Line, Upload } from "../message.ts";

// What an attached client can do on its channel, the same over MCP, over plain HTTP and through the bridge.

const MAX_WAIT_SECONDS = 3600;

/** Telegram's ids are numbers, and models write them either way. */
const Id = z.union([Line, z.int()], "must be an id, as text");
const chat_id = Id.optional().describe("The chat, on a channel that has several. It is in the message's meta.");

export const PermissionRequest = z.object({
  request_id: z.string().regex(/^[\w-]{1,64}$/),
  tool_name: Line,
  description: z.string().max(10_000).default(""),
  input_preview: z.string().max(100_000).default(""),
});
export type PermissionRequest = z.infer<typeof PermissionRequest>;

export const CALLS = {
  pending: z.object({}),
  "next-message": z.object({
    wait: z.number().min(0).max(MAX_WAIT_SECONDS).default(0).describe("Seconds to wait if no message is there yet."),
  }),
  release: z.object({
    id: Line,
    dismiss: z.boolean().default(false).describe("End the message without a reply, instead of putting it back."),
  }),
  reply: z.object({
    text: z.string().default("").describe("Markdown."),
    files: z.array(Upload, "must be a list of {name, base64}").default([]),
    inReplyTo: Line.optional().describe("The id of the message that this answers. Without it, none is answered."),
    reply_to: Id.optional().describe("The same as inReplyTo. On Telegram it may also be a message_id to quote."),
    chat_id,
  }),
  react: z.object({ message_id: Id, emoji: Line, chat_id }),
  edit: z.object({ message_id: Id.describe("One of the ids that reply gave as sent."), text: z.string(), chat_id }),
  download: z.object({ file_id: z.string().min(1).max(1000) }),
  permission: PermissionRequest,
};

export type Call = keyof typeof CALLS;
export type InputOf<Name extends Call> = z.infer<(typeof CALLS)[Name]>;

const Nothing = z.object({ message: z.null(), note: z.string() });
const Claimed = z.object({
  id: z.string(),
  text: z.string(),
  inReplyTo: z.string(),
  systemPrompt: z.string(),
  meta: z.record(z.string(), z.string()),
  files: z.array(z.object({ file_id: z.string(), name: z.string(), mimeType: z.string(), size: z.number() })),
});
const Done = z.object({ ok: z.boolean() });

export const ANSWERS = {
  pending: z.object({ count: z.number(), items: z.array(z.object({ id: z.string(), preview: z.string() })) }),
  "next-message": z.union([Claimed, Nothing]),
  release: Done,
  reply: z.object({ id: z.string(), sent: z.array(z.string()), note: z.string().optional() }),
  react: Done,
  edit: Done,
  download: z.object({
    url: z.string(),
    path: z.string().describe("The end of the URL, from the daemon's address on."),
    expires_at: z.string(),
    name: z.string(),
    mimeType: z.string(),
    size: z.number(),
  }),
  permission: z.object({ id: z.string().describe("The approval's."), sent: z.array(z.string()) }),
} satisfies Record<Call, z.ZodType>;

export type AnswerOf<Name extends Call> = z.infer<(typeof ANSWERS)[Name]>;

/** One client's means of making each call. */
export type ChannelCalls = { [Name in Call]: (input: InputOf<Name>, signal?: AbortSignal) => Promise<AnswerOf<Name>> };

/** What a client is told without asking. `event` and `data` are those of the `/events` stream. */
export type Push =
  | { event: "message"; data: { content: string; meta: Record<string, string>; source: string } }
  | { event: "permission_verdict"; data: { request_id: string; behavior: "allow" | "deny" } };

/** All that a channel's MCP server needs of the daemon for one request. */
export interface ChannelEndpoint {
  channel: string;
  version: string;
  /** Whether the caller may answer, and not only watch. */
  answers: boolean;
  /** Throws unless it may. */
  requireWrite(): void;
  readBody(): Promise<Uint8Array>;
  calls(session: string): ChannelCalls;
  /** Each push as a server-sent event. */
  stream(session: string, frame: (push: Push) => { event: string; data: unknown }): Response;
  join(session: string, client: string): Promise<void>;
  /** Says whether there is such a client. */
  renew(session: string): Promise<boolean>;
  end(session: string): Promise<void>;
  /** Ends the client's waiting calls. */
  interrupt(session: string): void;
  onFault(error: unknown): void;
}

export const AttachedSession = z.object({
  id: z.string(),
  channel: z.string(),
  via: z.enum(["mcp", "bridge"]),
  client: z.string(),
  answers: z.boolean().describe("False if it may only watch."),
  connectedAt: z.string(),
});
export type AttachedSession = z.infer<typeof AttachedSession>;

export const QueuedMessage = z.object({
  id: z.string(),
  threadId: z.string(),
  sender: z.string(),
  ts: z.string(),
  preview: z.string(),
  status: z.enum(["pending", "in-flight"]),
  claimedBy: z.string().optional().describe("The id of a session."),
  lapsesAt: z.string().optional(),
});
export type QueuedMessage = z.infer<typeof QueuedMessage>;

/** A channel on which messages wait while no client is there to answer. */
export const Unattended = z.object({ channel: z.string(), messages: z.number(), since: z.string() });
export type Unattended = z.infer<typeof Unattended>;
