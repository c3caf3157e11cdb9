import { Readable } from "node:stream";
import {
  Client,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { TandemError } from "../core/errors.ts";
import type { McpTool } from "../core/mcp-servers.ts";
import type { RemoteServer, ServerFault } from "../core/ports/gateway.ts";
import { oneLine } from "../core/text.ts";
import { createRelay, MAY_BE_SSE, subjectOf } from "../gateway/mcp-relay.ts";
import { createUpstream } from "../gateway/upstream.ts";

const DEADLINE_MS = 30_000;
const MAX_BYTES = 8 * 2 ** 20;

/** Connects through a gateway's own relay, so that what works here works for the agent. Throws the cause if not. */
export async function listTools(name: string, server: RemoteServer): Promise<McpTool[]> {
  using open = new DisposableStack();
  const upstream = open.adopt(createUpstream(), ({ close }) => close());
  const ended = open.adopt(new AbortController(), (controller) => controller.abort());
  let cause: string | undefined;
  let [lastStatus, bytes] = [0, 0];
  const gaveUp = Promise.withResolvers<never>();
  function giveUp(why: string): void {
    cause = `${subjectOf(name)} ${why}`;
    gaveUp.reject(new Error(why));
  }
  open.use(setTimeout(giveUp, DEADLINE_MS, `did not answer within ${DEADLINE_MS / 1000} seconds.`));
  function onFault(fault?: ServerFault): void {
    cause = fault?.cause;
  }
  const relay = createRelay({ name, server, upstream, onFault });

  async function* counted(answer: Awaited<ReturnType<typeof relay>>) {
    using _ = answer;
    for await (const chunk of answer.chunks) {
      bytes += chunk.length;
      if (bytes > MAX_BYTES) return giveUp(`sent more than ${MAX_BYTES / 2 ** 20} MB.`);
      yield chunk;
    }
  }

  async function viaRelay(url: string | URL, init?: RequestInit): Promise<Response> {
    const request = new Request(url, init);
    lastStatus = 0;
    const answer = await relay({
      method: request.method,
      query: new URL(url).search,
      headers: Object.fromEntries(request.headers),
      body: Buffer.from(await request.arrayBuffer()),
      signal: AbortSignal.any([ended.signal, init?.signal ?? ended.signal]),
    });
    lastStatus = answer.status;
    const { status, headers } = answer;
    const body = [204, 205].includes(status) ? null : Readable.toWeb(Readable.from(counted(answer)));
    return new Response(body, { status, headers });
  }

  async function listOver(transport: Transport) {
    const client = new Client({ name: "tandem", version: "1" }, { versionNegotiation: { mode: "auto" } });
    open.defer(() => void client.close().catch(() => {}));
    await client.connect(transport);
    const tools = client.getServerCapabilities()?.tools ? (await client.listTools()).tools : [];
    if (transport instanceof StreamableHTTPClientTransport) await transport.terminateSession().catch(() => {});
    return tools.map((tool) => ({ name: oneLine(tool.name, 128), description: oneLine(tool.description ?? "", 300) }));
  }

  // The relay knows the real address.
  const url = new URL("http://localhost/mcp");
  const listed = listOver(new StreamableHTTPClientTransport(url, { fetch: viaRelay })).catch((error) =>
    MAY_BE_SSE.includes(lastStatus)
      ? listOver(new SSEClientTransport(url, { fetch: viaRelay }))
      : Promise.reject(error),
  );
  return await Promise.race([listed, gaveUp.promise]).catch(() => {
    const notMcp = `${subjectOf(name)} answers, but not as an MCP server does. Check its address, which often ends in /mcp or /sse.`;
    throw new TandemError("mcp_failed", cause ?? notMcp);
  });
}
