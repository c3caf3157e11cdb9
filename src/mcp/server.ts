import { setImmediate as nextTurn } from "node:timers/promises";
import type * as Sdk from "@modelcontextprotocol/server";
import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/server";
import { z } from "zod";
import { hasCode, messageOf, TandemError } from "../core/errors.ts";
import { readAtMost } from "../core/files.ts";
import { parseJsonBody } from "../core/json-body.ts";
import type { Tool } from "../core/tools.ts";
import { MAX } from "../vault/capacity.ts";

const PARSE_ERROR = -32700;
const PROGRESS_MS = { first: 500, later: 30_000 };

/**
 * Answers one request of stateless Streamable HTTP, in plain JSON, in either era of the protocol.
 * A tool's `TandemError` goes to the model. Any other is not for its eyes, and rejects for the caller to log.
 */
export async function serveTools(
  { name, tools, listed }: { name: string; tools: Tool[]; listed?: () => ListedTool[] },
  request: Request,
): Promise<Response> {
  if (request.method !== "POST") {
    const error = { code: -32000, message: "This server keeps no session and opens no stream. Use POST." };
    return Response.json({ jsonrpc: "2.0", id: null, error }, { status: 405, headers: { allow: "POST" } });
  }
  const mcp = await import("@modelcontextprotocol/server");
  const faults: unknown[] = [];

  function createServer() {
    const server = new mcp.Server({ name, version: "1" }, { capabilities: { tools: {} } });
    offerTools(mcp, server, tools, (fault) => faults.push(fault), listed);
    return server;
  }

  const bytes = await readAtMost(request.body?.values({ preventCancel: true }), MAX.requestBytes);
  if (!bytes) return refuse(413, `The request is over ${MAX.requestBytes / 2 ** 20} MB. Send less at a time.`);
  const parsedBody = await parseMessage(bytes);
  if (parsedBody instanceof Response) return parsedBody;
  let response: Response;
  if (await mcp.isLegacyRequest(request, parsedBody)) {
    // The library's own fallback for this era answers with an event stream.
    const transport = new mcp.WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
    await createServer().connect(transport);
    response = await transport.handleRequest(request, { parsedBody }).finally(() => transport.close());
  } else {
    response = await mcp.createMcpHandler(createServer, { maxSubscriptions: 0 }).fetch(request, { parsedBody });
  }
  if (faults.length > 0) throw faults[0];
  return response;
}

/** A request's JSON-RPC message, or the response that refuses it. */
export function parseMessage(bytes: Uint8Array): Promise<unknown> {
  return parseJsonBody(bytes).catch((error) =>
    hasCode(error, "too_large") ? refuse(413, error.message) : refuse(400, messageOf(error), PARSE_ERROR),
  );
}

export function refuse(status: number, message: string, code = -32000): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code, message } }, { status });
}

/** Has a server list and call these tools. `onFault` gets the errors that are not for a model's eyes. */
export function offerTools(
  mcp: typeof Sdk,
  server: Sdk.Server,
  tools: Tool[],
  onFault: (error: unknown) => void,
  listed = () => tools.map(describe),
): void {
  server.setRequestHandler("tools/list", () => ({ tools: listed() }));
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    const called = tools.find((tool) => tool.name === params.name);
    if (!called) throw new mcp.ProtocolError(mcp.INVALID_PARAMS, `There is no tool "${params.name}". List the tools.`);
    using _ = reportProgress(params._meta?.progressToken, mcpReq.notify);
    try {
      const answer = await called.call(params.arguments, mcpReq.signal);
      // A long answer is written out twice: as the result's text here, and then within the response.
      await nextTurn();
      return await nextTurn(asResult(answer));
    } catch (error) {
      if (!(error instanceof TandemError)) onFault(error);
      return asFailure(error);
    }
  });
}

/** Claude Code gives up on a call that has reported no progress for five minutes, and a call may wait for longer. */
function reportProgress(
  progressToken: string | number | undefined,
  notify: (notification: Sdk.Notification) => Promise<void>,
): Disposable | undefined {
  if (progressToken === undefined) return undefined;
  let timer = setTimeout(report, PROGRESS_MS.first, 1);
  function report(progress: number): void {
    // This fails only when the client has gone, which ends the call too.
    notify({ method: "notifications/progress", params: { progressToken, progress } }).catch(() => {});
    timer = setTimeout(report, PROGRESS_MS.later, progress + 1);
  }
  return { [Symbol.dispose]: () => clearTimeout(timer) };
}

export function describe({ name, description, input }: Tool): ListedTool {
  const inputSchema = z.toJSONSchema(input, { io: "input" }) as ListedTool["inputSchema"];
  return { name, description, inputSchema };
}

function asResult(answer: unknown): CallToolResult {
  return { content: [{ type: "text", text: typeof answer === "string" ? answer : JSON.stringify(answer ?? null) }] };
}

function asFailure(error: unknown): CallToolResult {
  const told = error instanceof TandemError && { error: error.message, code: error.code, ...error.details };
  return { ...asResult(told || "The tool failed."), isError: true };
}
