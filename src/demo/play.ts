import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Answer, Block, Failure, Move } from "./moves.ts";
import type { ModelRequest } from "./request.ts";

const USAGE = { input_tokens: 100, output_tokens: 10, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };
const SIGNATURE = "c2NyaXB0ZWQ=";
/** A connection that drops at once takes along what the reader has not had yet. */
const DROP_AFTER_MS = 50;

const ERRORS: Record<number, { type: string; message: string }> = {
  400: { type: "invalid_request_error", message: "messages: the request is not valid" },
  401: { type: "authentication_error", message: "invalid x-api-key" },
  403: { type: "permission_error", message: "Your API key does not have permission to use the specified resource." },
  404: { type: "not_found_error", message: "The requested resource could not be found." },
  413: { type: "request_too_large", message: "Request exceeds the maximum allowed number of bytes." },
  429: { type: "rate_limit_error", message: "This request would exceed your account's rate limit." },
  529: { type: "overloaded_error", message: "Overloaded" },
};

const newId = (prefix: string) => `${prefix}_${randomUUID().replaceAll("-", "")}`;

export function sendJson(response: ServerResponse, status: number, body: unknown, headers = {}): void {
  response.writeHead(status, { "content-type": "application/json", "request-id": newId("req"), ...headers });
  response.end(JSON.stringify(body));
}

/** Plays a move in the wire format of the Messages API. `signal` aborts when the caller has gone. */
export async function play(
  move: Move,
  request: ModelRequest,
  response: ServerResponse,
  signal: AbortSignal,
): Promise<void> {
  if (move.kind === "wait") {
    await sleep(move.ms, undefined, { signal });
    return play(move.next(), request, response, signal);
  }
  if (move.kind === "fail") {
    const headers = { ...(move.retryAfter && { "retry-after": move.retryAfter }), ...move.headers };
    return sendJson(response, move.status, { type: "error", error: errorOf(move) }, headers);
  }
  if (!request.stream && !move.cut) return sendJson(response, 200, messageOf(move, request));

  if (request.stream) {
    response.writeHead(200, { "content-type": "text/event-stream", "request-id": newId("req") });
    for (const event of eventsOf(move, request)) {
      response.write(format(event));
      if (move.wordGapMs && event.type === "content_block_delta") await sleep(move.wordGapMs, undefined, { signal });
    }
  }
  const by = move.cut?.by;
  if (by === "silence") return;
  if (by === "drop") return sleep(DROP_AFTER_MS).then(() => void response.destroy());
  if (by && !request.stream) return play(by, request, response, signal);
  response.end(by && format({ type: "error", error: errorOf(by) }));
}

type StreamEvent = { type: string; [field: string]: unknown };

const format = (event: StreamEvent) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;

function errorOf({ status, type, message }: Failure) {
  const usual = ERRORS[status] ?? { type: "api_error", message: "Internal server error" };
  return { type: type ?? usual.type, message: message ?? usual.message };
}

function messageOf({ blocks, stop, usage }: Answer, { model }: ModelRequest) {
  return {
    ...{ id: newId("msg"), type: "message", role: "assistant", model },
    content: blocks.map(contentOf),
    stop_reason: stop ?? (blocks.some((block) => "tool" in block) ? "tool_use" : "end_turn"),
    stop_sequence: stop === "stop_sequence" ? "END" : null,
    usage: { ...USAGE, ...usage },
  };
}

function contentOf(block: Block) {
  if ("tool" in block) return { type: "tool_use", id: newId("toolu"), name: block.tool, input: block.input };
  return "text" in block ? { type: "text", ...block } : { type: "thinking", ...block, signature: SIGNATURE };
}

/** The events of an answer's stream, as far as it goes. */
function* eventsOf(move: Answer, request: ModelRequest): Generator<StreamEvent> {
  const { stop_reason, stop_sequence, usage, ...message } = messageOf(move, request);
  yield {
    type: "message_start",
    message: { ...message, content: [], stop_reason: null, stop_sequence: null, usage: { ...usage, output_tokens: 1 } },
  };
  yield { type: "ping" };
  for (const [index, block] of move.blocks.entries()) {
    const empty = "tool" in block ? { ...block, input: {} } : "text" in block ? { text: "" } : { thinking: "" };
    yield { type: "content_block_start", index, content_block: contentOf(empty) };
    for (const delta of deltasOf(block, move)) yield { type: "content_block_delta", index, delta };
    if (move.cut?.at === "last-block" && index === move.blocks.length - 1) return;
    yield { type: "content_block_stop", index };
  }
  if (move.cut && move.cut.at !== "message_stop") return;
  yield { type: "message_delta", delta: { stop_reason, stop_sequence }, usage };
  if (!move.cut) yield { type: "message_stop" };
}

function deltasOf(block: Block, { wordGapMs }: Answer): object[] {
  const pieces = (text: string) => (wordGapMs ? text.split(/(?= )/) : (text.match(/.{1,64}/gsu) ?? []));
  if ("text" in block) return pieces(block.text).map((text) => ({ type: "text_delta", text }));
  if ("tool" in block)
    return pieces(JSON.stringify(block.input)).map((partial_json) => ({ type: "input_json_delta", partial_json }));
  return [
    ...pieces(block.thinking).map((thinking) => ({ type: "thinking_delta", thinking })),
    { type: "signature_delta", signature: SIGNATURE },
  ];
}
