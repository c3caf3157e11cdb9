import { randomUUID } from "node:crypto";
import { z } from "zod";
import { parse } from "../core/parse.ts";
import { type ChannelEndpoint, PermissionRequest } from "../core/ports/attached.ts";
import { ANSWERING_TOOLS, asNotification, channelTools, PERMISSION_REQUEST, serverIdentity } from "./channel-tools.ts";
import { offerTools, parseMessage, refuse } from "./server.ts";

const SESSION_HEADER = "mcp-session-id";

/** As much of a message as must be known before the SDK, which checks the rest, is given it. */
const Glance = z
  .object({ method: z.string(), params: z.record(z.string(), z.unknown()).catch({}) })
  .catch({ method: "", params: {} });
const Greeting = z.object({ clientInfo: z.object({ name: z.string(), version: z.string() }) });

/**
 * Answers one request to a channel's MCP endpoint, in protocol 2025-11-25 or earlier: Claude Code takes no push from
 * a later one. The SDK keeps MCP sessions in memory, so each request gets a server of its own, and we store them.
 */
export async function serveChannelMcp(endpoint: ChannelEndpoint, request: Request): Promise<Response> {
  const mcp = await import("@modelcontextprotocol/server");
  const body = request.method === "POST" ? await parseMessage(await endpoint.readBody()) : undefined;
  if (body instanceof Response) return body;
  const messages = [body].flat().map((message) => Glance.parse(message));

  async function serve(session: string): Promise<Response> {
    const called = messages.flatMap(({ method, params }) => (method === "tools/call" ? [params.name] : []));
    const isAsking = messages.some(({ method }) => method === PERMISSION_REQUEST);
    if (isAsking || ANSWERING_TOOLS.some((name) => called.includes(name))) endpoint.requireWrite();
    const calls = endpoint.calls(session);
    const server = new mcp.Server(...serverIdentity(endpoint.channel, endpoint.version, endpoint));
    offerTools(mcp, server, Object.values(channelTools(calls)), endpoint.onFault);
    // A client gives up on headers that take a minute, and a proxy on silence. A stream has both at once.
    const enableJsonResponse = !messages.some(mayWait);
    const transport = new mcp.WebStandardStreamableHTTPServerTransport({ enableJsonResponse });
    await server.connect(transport);
    const response = await transport.handleRequest(request, { parsedBody: body });
    // The SDK would acknowledge a notification before it is stored, and knows of no other request to cancel.
    for (const { method, params } of response.ok ? messages : []) {
      if (method === PERMISSION_REQUEST) await calls.permission(parse(PermissionRequest, params, "The request"));
      if (method === "notifications/cancelled") endpoint.interrupt(session);
    }
    return response;
  }

  const greeting = messages.find(({ method }) => method === "initialize");
  if (greeting) {
    const session = randomUUID();
    const response = await serve(session);
    const client = Greeting.safeParse(greeting.params).data?.clientInfo;
    if (!response.ok || !client) return response;
    await endpoint.join(session, `${client.name} ${client.version}`);
    response.headers.set(SESSION_HEADER, session);
    return response;
  }

  const session = request.headers.get(SESSION_HEADER);
  if (!session) return refuse(400, "The Mcp-Session-Id header is missing. Send initialize first, for 2025-11-25.");
  const version = request.headers.get("mcp-protocol-version");
  if (version !== null && !mcp.SUPPORTED_PROTOCOL_VERSIONS.includes(version))
    return refuse(400, `This endpoint speaks ${mcp.SUPPORTED_PROTOCOL_VERSIONS.join(", ")}. Use one of those.`);
  if (!(await endpoint.renew(session))) return refuse(404, "This session has ended. Send initialize again.", -32001);

  if (request.method === "POST") return serve(session);
  if (request.method === "DELETE") return endpoint.end(session).then(() => new Response(null, { status: 204 }));
  if (!request.headers.get("accept")?.includes("text/event-stream"))
    return refuse(406, "This is an event stream. Send Accept: text/event-stream.");
  return endpoint.stream(session, (push) => ({ event: "message", data: { jsonrpc: "2.0", ...asNotification(push) } }));
}

function mayWait({ method, params }: z.infer<typeof Glance>): boolean {
  const { name, arguments: input } = params as { name?: unknown; arguments?: { wait?: unknown } };
  return method === "tools/call" && name === "next-message" && Boolean(input?.wait);
}
