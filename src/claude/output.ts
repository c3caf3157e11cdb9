import type { Readable } from "node:stream";
import { z } from "zod";
import type { ClaudeEvent } from "../core/events.ts";
import { jsonOrNothing } from "../core/parse.ts";
import { clip } from "../core/text.ts";
import { TOOL_SERVER } from "../core/tools.ts";
import { WORKING } from "./mcp-servers.ts";

/** The sandbox can print anything, so one line may take only this much of the daemon's memory. */
const MAX_LINE_BYTES = 64 * 1024 * 1024;
const NEWLINE = 0x0a;

const PREVIEW_LENGTH = 2000;

const Part = z.object({ type: z.string(), text: z.string().optional() });

/** MCP tools, subagents and pictures answer in parts. One that has no text shows as its type. */
const PartsAsText = z.array(Part).transform((parts) => parts.map(({ type, text }) => text ?? `[${type}]`).join("\n"));

const Block = Part.extend({
  id: z.string().optional(),
  name: z.string().optional(),
  input: z.unknown().optional(),
  tool_use_id: z.string().optional(),
  content: PartsAsText.or(z.unknown()).optional(),
  is_error: z.boolean().optional(),
});

const tokens = z.int().min(0).max(1e9).catch(0);
const Usage = z.object({ input_tokens: tokens, cache_read_input_tokens: tokens, cache_creation_input_tokens: tokens });

const Result = z.object({
  type: z.literal("result"),
  is_error: z.boolean(),
  result: z.string().nullish(),
  errors: z.array(z.string()).nullish(),
  stop_reason: z.string().nullish(),
  terminal_reason: z.string().nullish(),
  prompt_ending: z.object({ kind: z.string() }).nullish().catch(undefined),
  api_error: z.string().nullish(),
  api_error_status: z.number().nullish(),
  startup_failure_reason: z.string().nullish(),
  /** Names the task whose end began this turn. */
  origin: z.object({ runId: z.string().optional() }).nullish(),
  user_message_uuids: z.array(z.string()).default([]),
});

const PermissionRequest = z.object({
  subtype: z.string(),
  tool_name: z.string().optional(),
  input: z.record(z.string(), z.unknown()).default({}),
  /** Words for a doubt of its own about the call. */
  decision_reason: z.string().nullish(),
  decision_reason_type: z.string().nullish(),
  /** An `ask` rule that matched, when the CLI gives something else as its reason. */
  matched_ask_rule: z.object({ tool_name: z.string().optional() }).nullish(),
});

const LoadErrors = z.array(z.object({ message: z.string() })).catch([]);

const Output = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("system"),
    subtype: z.string(),
    session_id: z.string().optional(),
    mcp_servers: z.array(z.object({ name: z.string(), status: z.string() })).optional(),
    mcp_server_errors: LoadErrors,
    plugin_errors: LoadErrors,
    hook_name: z.string().optional(),
    exit_code: z.number().nullish(),
    stderr: z.string().optional(),
    state: z.string().optional(),
    status: z.string().nullish().catch(undefined),
    tasks: z.array(z.object({ task_type: z.string().optional() })).optional(),
    task_id: z.string().optional(),
    run_id: z.string().optional(),
    task_type: z.string().optional(),
    parent_task_id: z.string().optional(),
    compact_metadata: z.object({ post_tokens: tokens }).optional(),
    error_status: z.number().nullish(),
    content: z.string().optional(),
  }),
  z.object({
    type: z.literal("stream_event"),
    parent_tool_use_id: z.string().nullish(),
    event: z.discriminatedUnion("type", [
      z.object({ type: z.enum(["message_start", "message_stop"]) }),
      z.object({ type: z.literal("content_block_delta"), delta: z.object({ text: z.string() }) }),
      z.object({ type: z.literal("message_delta"), delta: z.object({ stop_reason: z.string().nullish() }) }),
    ]),
  }),
  z.object({
    type: z.enum(["assistant", "user"]),
    uuid: z.string().optional(),
    parent_tool_use_id: z.string().nullish(),
    /** Set when the "message" is the CLI's wording of an API error. */
    error: z.string().nullish(),
    message: z.object({ content: z.array(Block), usage: Usage.nullish() }),
  }),
  z.object({ type: z.literal("command_lifecycle"), command_uuid: z.string(), state: z.string() }),
  z.object({ type: z.literal("control_request"), request_id: z.string(), request: PermissionRequest }),
  z.object({
    type: z.literal("control_response"),
    response: z.object({ request_id: z.string(), response: z.unknown().optional() }),
  }),
  z.object({ type: z.literal("control_cancel_request"), request_id: z.string() }),
  Result,
]);

/** One line of the CLI's stream-json output, as far as Tandem reads it. */
export type Output = z.infer<typeof Output>;
export type PermissionRequest = z.infer<typeof PermissionRequest>;
export type Result = z.infer<typeof Result>;

/** How many tokens the session has, if this line tells. */
export function contextTokensIn(output: Output): number | undefined {
  if (output.type === "system") return output.compact_metadata?.post_tokens;
  const usage = output.type === "assistant" && !output.parent_tool_use_id && !output.error && output.message.usage;
  return usage ? usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens : undefined;
}

/** The lines that Tandem understands. Others are passed over, as a newer CLI adds its own. */
export async function* readOutput(stdout: Readable): AsyncGenerator<Output> {
  for await (const line of readLines(stdout)) {
    if (!line.startsWith("{")) continue;
    const output = Output.safeParse(jsonOrNothing(line));
    if (output.success) yield output.data;
  }
}

/** `readline` will not do: it also breaks at U+2028, which JSON leaves as it is, and it has no limit. */
async function* readLines(stream: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let pieces: Buffer[] = [];
  let length = 0;
  for await (const chunk of stream) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      yield Buffer.concat([...pieces, chunk.subarray(start, end)]).toString();
      [pieces, length, start] = [[], 0, end + 1];
    }
    pieces.push(chunk.subarray(start));
    length += chunk.length - start;
    if (length > MAX_LINE_BYTES) throw new Error("Claude printed a line of more than 64 MB");
  }
}

/** Translates all of the CLI's output but Claude's words into the events that people watch. */
export function createTranslator(): (output: Output) => ClaudeEvent[] {
  const toolsInUse = new Map<string | undefined, string>();

  return (output) => {
    switch (output.type) {
      case "system":
        return fromSystem(output);
      case "assistant":
        return output.message.content.flatMap(({ type, id, name, input }): ClaudeEvent[] => {
          if (type !== "tool_use" || !name) return [];
          toolsInUse.set(id, name);
          const bySubagent = output.parent_tool_use_id ? true : undefined;
          return [{ kind: "tool", id: shortId(id), tool: clip(name, 200), input: previewOfInput(input), bySubagent }];
        });
      case "user":
        return output.message.content.flatMap(({ type, tool_use_id, content, is_error }): ClaudeEvent[] => {
          if (type !== "tool_result") return [];
          const tool = toolsInUse.get(tool_use_id);
          toolsInUse.delete(tool_use_id);
          return [{ kind: "tool_result", id: shortId(tool_use_id), tool, ok: !is_error, preview: preview(content) }];
        });
      default:
        return [];
    }
  };
}

function fromSystem(output: Extract<Output, { type: "system" }>): ClaudeEvent[] {
  const warning = (text: string): ClaudeEvent => ({ kind: "warning", text: clip(text, PREVIEW_LENGTH) });
  switch (output.subtype) {
    case "init": {
      // Other servers are checked before each turn, in mcp-servers.ts, which knows why they fail.
      const own = output.mcp_servers?.find(({ name }) => name === TOOL_SERVER)?.status ?? "connected";
      return [
        { kind: "init", sessionId: output.session_id ?? "" },
        ...(WORKING.includes(own)
          ? []
          : [warning("Tandem's own tools did not connect, so they are missing. The next turn tries again.")]),
        ...output.mcp_server_errors.map(({ message }) => warning(message)),
        ...output.plugin_errors.map(({ message }) => warning(`A plugin has not loaded in full: ${message}`)),
      ];
    }
    case "hook_response":
      // With 2 a hook objects to something, and Claude is told why.
      return output.exit_code && output.exit_code !== 2
        ? [
            warning(
              `The hook ${output.hook_name} failed with status ${output.exit_code}. ${output.stderr ?? ""}`.trim(),
            ),
          ]
        : [];
    case "api_retry":
      return [warning(`The model call failed (${output.error_status ?? "no answer"}) and is being repeated.`)];
    case "model_fallback":
      return [warning(output.content ?? "Claude Code changed to another model.")];
    default:
      return [];
  }
}

const shortId = (id = "") => clip(id, 100);

function preview(value: unknown): string {
  return clip(typeof value === "string" ? value : (JSON.stringify(value) ?? ""), PREVIEW_LENGTH);
}

/** Shortens the texts in a long input, so that it is still JSON and a screen can tell the file or the command. */
function previewOfInput(input: unknown): string {
  const whole = JSON.stringify(input) ?? "";
  if (whole.length <= PREVIEW_LENGTH) return whole;
  const shortened = JSON.stringify(input, (_, value) =>
    typeof value === "string" ? clip(value, PREVIEW_LENGTH / 3) : value,
  );
  return clip(shortened, PREVIEW_LENGTH);
}
