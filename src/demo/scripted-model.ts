import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Move } from "./moves.ts";
import { play, sendJson } from "./play.ts";
import type { ModelRequest } from "./request.ts";
import { createScript } from "./script.ts";

interface ModelCallSeen {
  path: string;
  headers: IncomingHttpHeaders;
  body: ModelRequest;
}

/** Sees each call first, and may delay it or make a move of its own in place of the script's. */
export type Director = (call: ModelCallSeen) => Move | undefined | Promise<Move | undefined>;

export interface ScriptedModel {
  url: string;
  close(): Promise<void>;
}

/** Starts a stand-in for the Anthropic API, on loopback, that the real `claude` accepts. */
export async function startScriptedModel(direct?: Director): Promise<ScriptedModel> {
  const script = createScript();

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const gone = new AbortController();
    response.once("close", () => gone.abort());
    const raw = await text(request);
    const body: ModelRequest = raw ? JSON.parse(raw) : {};
    const path = new URL(request.url ?? "/", "http://localhost").pathname;
    const directed = await direct?.({ path, headers: request.headers, body });
    if (directed) return play(directed, body, response, gone.signal);
    if (path.endsWith("/v1/messages")) return play(script(body), body, response, gone.signal);
    if (path.endsWith("/count_tokens")) return sendJson(response, 200, { input_tokens: Math.ceil(raw.length / 4) });
    if (path.endsWith("/v1/models")) return sendJson(response, 200, { data: [], has_more: false });
    return play({ kind: "fail", status: 404, message: "no such route" }, body, response, gone.signal);
  }

  const server = createServer((request, response) => {
    handle(request, response).catch((error) => {
      if (response.headersSent) return void response.destroy();
      sendJson(response, 400, { type: "error", error: { type: "invalid_request_error", message: String(error) } });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}
