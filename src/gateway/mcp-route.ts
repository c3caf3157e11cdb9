import { Readable } from "node:stream";
import { messageOf } from "../core/errors.ts";
import type { GatewayServices, RemoteServer } from "../core/ports/gateway.ts";
import { type Exchange, Refusal, write } from "./exchange.ts";
import { createRedactor } from "./redactor.ts";
import { decoded, pickHeaders, type Upstream } from "./upstream.ts";

export const MCP_METHODS = ["GET", "POST", "DELETE"];

const REQUEST_HEADERS = /^(accept|content-type|user-agent|last-event-id|mcp-.*)$/;
const ANSWER_HEADERS = /^(allow|cache-control|content-type|retry-after|mcp-.*)$/;
const SECRET_HEADERS = /auth|cookie|key|pass|secret|token/i;

interface McpRouteDeps {
  services: Pick<GatewayServices, "toolServers" | "remoteServers">;
  upstream: Upstream;
}

/** Serves `/mcp/<name>` from a server of the daemon's own, or relays it to one that the owner approved. */
export function createMcpRoute({ services, upstream }: McpRouteDeps) {
  /** Sends a request on, with the server's credentials added. */
  async function forward(exchange: Exchange, subject: string, { url, headers, minted }: RemoteServer) {
    const { request, signal } = exchange;
    const body = await exchange.readBody();

    async function send(added: Record<string, string>) {
      // Node sets headers in order and in any letter case, so the added ones win.
      const all = { ...pickHeaders(request.headers, REQUEST_HEADERS), ...added };
      return {
        added,
        answer: await upstream.send({ subject, url, method: request.method, headers: all, body, signal }),
      };
    }

    async function sendMinted({ minter, grant }: NonNullable<typeof minted>) {
      const token = await minter.token(grant).catch((error) => {
        throw new Refusal(502, `${subject} needs a token from the hub. ${messageOf(error)}`);
      });
      const sent = await send({ ...headers, authorization: `Bearer ${token}` });
      if (sent.answer.statusCode === 401) minter.discard(token);
      return sent;
    }

    if (!minted) return send(headers);
    const first = await sendMinted(minted);
    if (first.answer.statusCode !== 401) return first;
    // The hub may have revoked the token or changed its key.
    first.answer.destroy();
    return sendMinted(minted);
  }

  async function relay(exchange: Exchange, name: string, server: RemoteServer) {
    const subject = `The MCP server "${name}"`;
    const { answer, added } = await forward(exchange, subject, server);
    try {
      const status = answer.statusCode ?? 502;
      // On either status the CLI starts OAuth, with or without a WWW-Authenticate header.
      if (status === 401 || status === 403) {
        const fix = server.minted ? "Check its scope and audience" : "Store a valid one for it";
        throw new Refusal(502, `${subject} refused Tandem's credential (${status}). ${fix}.`);
      }
      if (status >= 300 && status < 400) {
        throw new Refusal(502, `${subject} answered with a redirect. Give the URL that it redirects to.`);
      }
      const redactor = createRedactor(secretsIn(added), status < 400 ? "answer" : "error");
      const headers = pickHeaders(answer.headers, ANSWER_HEADERS, redactor.text);
      await stream(exchange, status, headers, redactor.stream(decoded(answer)));
    } finally {
      answer.destroy();
    }
  }

  return async (exchange: Exchange, name: string): Promise<void> => {
    const toolServer = own(services.toolServers, name);
    if (toolServer) return serve(exchange, name, toolServer);
    const remoteServer = own(services.remoteServers, name);
    if (remoteServer) return relay(exchange, name, remoteServer);
    throw new Refusal(404, `This agent has no MCP server "${name}". Its owner can add one under "otherMcps".`);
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

function own<Value>(record: Record<string, Value>, name: string): Value | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

/** The credentials among stored headers, without a scheme such as `Bearer`. */
function secretsIn(headers: Record<string, string>): string[] {
  return Object.entries(headers).flatMap(([name, value]) =>
    SECRET_HEADERS.test(name) ? value.replace(/^\w+ +/, "") : [],
  );
}
