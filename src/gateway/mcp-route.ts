import { Readable } from "node:stream";
import type { GatewayServices } from "../core/ports/gateway.ts";
import { type Exchange, Refusal, write } from "./exchange.ts";
import { createRelay, REQUEST_HEADERS } from "./mcp-relay.ts";
import { pickHeaders, type Upstream } from "./upstream.ts";

export const MCP_METHODS = ["GET", "POST", "DELETE"];

interface McpRouteDeps {
  services: Pick<GatewayServices, "toolServers" | "remoteServers" | "onServerFault">;
  upstream: Upstream;
}

/** Serves `/mcp/<name>` from a server of the daemon's own, or relays it to one that the owner approved. */
export function createMcpRoute({ services, upstream }: McpRouteDeps) {
  const relays = new Map(
    Object.entries(services.remoteServers).map(([name, server]) => [
      name,
      createRelay({ name, server, upstream, onFault: (fault) => services.onServerFault?.(name, fault) }),
    ]),
  );

  return async (exchange: Exchange, name: string, query: string): Promise<void> => {
    const toolServer = Object.hasOwn(services.toolServers, name) && services.toolServers[name];
    if (toolServer) return serve(exchange, name, toolServer);
    const relay = relays.get(name);
    if (!relay)
      throw new Refusal(404, `This agent has no MCP server "${name}". Its owner can add one under "otherMcps".`);
    const { method, headers } = exchange.request;
    using answer = await relay({ method, headers, query, body: await exchange.readBody(), signal: exchange.signal });
    await stream(exchange, answer.status, answer.headers, answer.chunks);
  };
}

async function serve(exchange: Exchange, name: string, server: GatewayServices["toolServers"][string]) {
  const { request, signal } = exchange;
  const body = await exchange.readBody();
  const answer = await server(
    new Request(`http://localhost/mcp/${encodeURIComponent(name)}`, {
      method: request.method,
      headers: { ...pickHeaders(request.headers, REQUEST_HEADERS), host: "localhost" },
      body: request.method === "GET" ? undefined : body,
      signal,
    }),
  );
  const chunks = answer.body ? Readable.fromWeb(answer.body, { signal }) : [];
  await stream(exchange, answer.status, Object.fromEntries(answer.headers), chunks);
}

async function stream(
  exchange: Exchange,
  status: number,
  headers: Record<string, string>,
  chunks: AsyncIterable<Uint8Array> | Uint8Array[],
): Promise<void> {
  // A stream of notifications may stay silent for hours, and its client waits for the headers.
  exchange.response.writeHead(status, headers).flushHeaders();
  for await (const chunk of chunks) await write(exchange, chunk);
  exchange.response.end();
}
