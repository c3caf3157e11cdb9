import mime from "mime";
import { z } from "zod";
import { Why } from "./reasons.ts";

export const Part = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("text"), text: z.string() }),
  z.object({
    kind: z.literal("tool"),
    id: z.string().describe("Finds the call and its result in the timeline."),
    tool: z.string(),
    input: z.string().describe("As JSON, cut short if it is long."),
    ok: z.boolean().optional().describe("Absent while the call has no result."),
  }),
]);

/** A piece of an answer: something that Claude said, or a tool that it called. */
export type Part = z.infer<typeof Part>;

export type TextPart = Extract<Part, { kind: "text" }>;

export const isText = (part: Part): part is TextPart => part.kind === "text" && part.text.trim() !== "";

export const textsIn = (parts: Part[]): string[] => parts.filter(isText).map(({ text }) => text);

/** All that Claude said, in order. */
export const wholeText = (parts: Part[]): string => textsIn(parts).join("\n\n");

/** The last thing that Claude said. */
export const finalText = (parts: Part[]): string => textsIn(parts).at(-1) ?? "";

export const MAX_TEXT_BYTES = 1024 * 1024;
export const MAX_FILES = 20;
/** For one file, and for all the files of one message together. */
export const MAX_FILE_BYTES = 100 * 1024 * 1024;

/** The sender of Tandem's own notices. */
export const TANDEM = "tandem";

/** The sender of an agent's replies. */
export const AGENT = "session";
/** The sender of what the first owner writes from the web app, a shell or a program. */
export const OPERATOR_SENDER = "operator";
/** The sender of what a program sends with `automated`. */
export const AUTOMATION = "automation";

/** The sender of what was typed to Claude Code during a take-over. */
export const TERMINAL = "terminal";

export const MAX_UPLOAD_REQUEST_BYTES = 48 * 1024 * 1024;
/** What fits into such a request as base64, beside the longest text. */
export const MAX_UPLOAD_BYTES = 35 * 1024 * 1024;

export const MessageState = z.enum(["queued", "held", "running", "answered", "stopped", "failed"]);
export type MessageState = z.infer<typeof MessageState>;

/** The states of an inbound message that still has a turn coming. */
export const OPEN_STATES: MessageState[] = ["queued", "held", "running"];

export interface FileContent {
  name: string;
  mimeType: string;
  bytes: Uint8Array;
}

/** What is transcribed, if a person has sent it. */
export const isAudio = ({ mimeType }: Pick<FileContent, "mimeType">) => /^(audio\/|application\/ogg)/i.test(mimeType);

export const Usage = z.object({ inputTokens: z.number(), outputTokens: z.number(), costUsd: z.number() });
export type Usage = z.infer<typeof Usage>;

export const Message = z.object({
  id: z.string(),
  threadId: z.string(),
  channel: z.string(),
  direction: z.enum(["inbound", "outbound"]),
  sender: z.string(),
  person: z
    .string()
    .optional()
    .describe("On an inbound message, the name of who wrote it, or for whom it was written."),
  audience: z.string().describe("The id of the person or group who may see it."),
  text: z.string(),
  ts: z.string(),
  subject: z.string().optional(),
  inReplyTo: z.string().optional(),
  /** On an agent's messages. */
  finalText: z.string().optional().describe("The last part of the text alone."),
  parts: z.array(Part).optional().describe("Its text and its tool calls, in order."),
  partial: z.literal(true).optional().describe("Its turn ended before Claude had finished."),
  /** On inbound messages. */
  state: MessageState.optional(),
  reason: z.string().optional(),
  why: Why.optional(),
  usage: Usage.optional(),
  files: z.array(z.object({ id: z.string(), name: z.string(), mimeType: z.string(), size: z.number() })).optional(),
});
export type Message = z.infer<typeof Message>;

export const Thread = z.object({
  id: z.string(),
  channel: z.string(),
  audience: z.string().describe("The id of the person or group whose it is."),
  agent: z.string().optional(),
  subject: z.string().optional(),
  title: z.string(),
  status: z.enum(["new", "working", "ok", "error"]),
  turnCount: z.number(),
  usage: Usage,
  context: z
    .object({ tokens: z.number(), limit: z.number() })
    .optional()
    .describe("The size of its session at the last turn, and the size by which that is compacted."),
  model: z.string().optional().describe("Chosen for this thread, in place of its agent's."),
  effort: z.string().optional().describe("Chosen for this thread, in place of its agent's."),
  planning: z
    .enum(["drafting", "proposed"])
    .optional()
    .describe("Set from /plan until a person says yes. With proposed, the last reply is the plan."),
  isMain: z
    .literal(true)
    .optional()
    .describe("It is where a single-threaded agent takes the messages that name no thread."),
  archived: z.literal(true).optional().describe("It has been put away, and has had no turn since."),
  summary: z.string(),
  notePath: z.string(),
  startedAt: z.string(),
  lastTurnAt: z.string().optional(),
});
export type Thread = z.infer<typeof Thread>;

/** A name or an id. */
export const Line = z
  .string()
  .min(1)
  .max(200)
  .regex(/^\P{Cc}*$/u, "must be one line of text");

/** A file inside a JSON request. */
export const Upload = z.object({
  name: z.string().min(1).max(1000),
  mimeType: z
    .string()
    .regex(/^[\w.+-]+\/[\w.+-]+$/, "must be a media type, such as image/png")
    .optional(),
  // Looks for one bad character, since matching the whole of many megabytes overflows the stack.
  base64: z.string().refine((text) => !/[^\w+/=\s-]/.test(text), "must be base64"),
});
export type Upload = z.infer<typeof Upload>;

export function decodeUpload({ name, mimeType, base64 }: Upload): FileContent {
  return {
    name,
    mimeType: mimeType ?? mime.getType(name) ?? "application/octet-stream",
    bytes: Buffer.from(base64, "base64"),
  };
}

/** What a new session still has of the old. */
export const KEPT_AFTER_RESET =
  "The agent no longer has this conversation in view, but can search the earlier messages. It keeps its memory files (`/memory`), its notes and its workspace.";
