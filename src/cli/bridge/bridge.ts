import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as mcp from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { messageOf } from "../../core/errors.ts";
import { MAX_UPLOAD_REQUEST_BYTES } from "../../core/message.ts";
import { parse } from "../../core/parse.ts";
import { PermissionRequest } from "../../core/ports/attached.ts";
import { oneLine } from "../../core/text.ts";
import { VERSION } from "../../daemon/config.ts";
import { asNotification, channelTools, PERMISSION_REQUEST, serverIdentity } from "../../mcp/channel-tools.ts";
import { offerTools } from "../../mcp/server.ts";
import type { Client } from "../client.ts";
import { remark } from "../console.ts";
import { fileTools } from "./file-tools.ts";
import { createInbox } from "./inbox.ts";
import { createLink } from "./link.ts";

/** Serves a channel over MCP on stdin and stdout. Resolves when the client has gone. */
export async function runBridge(client: Client, channel: string): Promise<void> {
  using folder = mkdtempDisposableSync(join(tmpdir(), "tandem-bridge-"));
  const link = createLink(client, channel);
  const complain = (error: unknown) => remark(`tandem bridge: ${messageOf(error)}`);
  const server = new mcp.Server(...serverIdentity(channel, VERSION, { answers: true }));
  const inbox = createInbox(link, folder.path, complain);
  const tools = channelTools({
    ...link.calls,
    async "next-message"(input, signal) {
      const answer = await link.calls["next-message"](input, signal);
      return "id" in answer ? inbox.withPhoto(answer) : answer;
    },
  });
  offerTools(mcp, server, Object.values({ ...tools, ...fileTools(link, tools.reply, inbox) }), complain);

  server.fallbackNotificationHandler = async ({ method, params }) => {
    if (method === PERMISSION_REQUEST) await link.calls.permission(parse(PermissionRequest, params, "The request"));
  };
  async function forward(): Promise<void> {
    const { name = "Unnamed", version = "" } = server.getClientVersion() ?? {};
    for await (const push of link.pushes(oneLine(`${name} ${version}`, 100) || "Unnamed")) {
      if (push.event === "message") push.data = await inbox.withPhoto(push.data);
      await server.notification(asNotification(push));
    }
  }
  server.oninitialized = () => void forward().catch(complain);
  server.onerror = complain;

  const over = Promise.withResolvers<unknown>();
  server.onclose = () => over.resolve(undefined);
  process.stdin.once("end", over.resolve);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, over.resolve);
  await server.connect(new StdioServerTransport(undefined, undefined, { maxBufferSize: MAX_UPLOAD_REQUEST_BYTES }));
  await over.promise;
}
