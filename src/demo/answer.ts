import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { ModelRequest, Move } from "./script.ts";

const USAGE = { input_tokens: 100, output_tokens: 10, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };

const ERROR_TYPES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
};

const newId = (prefix: string) => `${prefix}_${randomUUID().replaceAll("-", "")}`;

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json", "request-id": newId("req") });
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
    await play(move.next(), request, response, signal);
    return;
  }
  if (move.kind === "fail") {
    if (move.retryAfter) response.setHeader("retry-after", move.retryAfter);
    const error = { type: ERROR_TYPES[move.status] ?? "api_error", message: move.message ?? `scripted ${move.status}` };
    return sendJson(response, move.status, { type: "error", error });
  }

  const block =
    move.kind === "call"
      ? { type: "tool_use", id: newId("toolu"), name: move.tool, input: move.input }
      : { type: "text", text: move.text };
  const stop = { stop_reason: move.kind === "call" ? "tool_use" : "end_turn", stop_sequence: null };
  const message = { id: newId("msg"), type: "message", role: "assistant", model: request.model };
  if (!request.stream) return sendJson(response, 200, { ...message, content: [block], ...stop, usage: USAGE });

  response.writeHead(200, { "content-type": "text/event-stream", "request-id": newId("req") });
  const emit = (type: string, fields: object = {}) =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  const emitDelta = (delta: object) => emit("content_block_delta", { index: 0, delta });

  emit("message_start", {
    message: { ...message, content: [], stop_reason: null, usage: { ...USAGE, output_tokens: 1 } },
  });
  if (move.kind === "call") {
    emit("content_block_start", { index: 0, content_block: { ...block, input: {} } });
    emitDelta({ type: "input_json_delta", partial_json: JSON.stringify(move.input) });
  } else {
    emit("content_block_start", { index: 0, content_block: { type: "text", text: "" } });
    for (const text of move.wordGapMs ? move.text.split(/(?= )/) : (move.text.match(/.{1,64}/gsu) ?? [])) {
      emitDelta({ type: "text_delta", text });
      if (move.wordGapMs) await sleep(move.wordGapMs, undefined, { signal });
    }
  }
  emit("content_block_stop", { index: 0 });
  emit("message_delta", { delta: stop, usage: { output_tokens: USAGE.output_tokens } });
  emit("message_stop");
  response.end();
}
