import { MAX_UPLOAD_REQUEST_BYTES } from "../../core/message.ts";
import { serveChannelMcp } from "../../mcp/channel-server.ts";
import { type Route, readBody, route } from "../route.ts";
import { requireScope } from "../router.ts";
import type { Uses } from "../services.ts";
import { accessChannel } from "./channel-access.ts";

const METHODS = [
  ["POST", "A channel's tools for an attached session, over MCP. Answering needs agent:write", "application/json"],
  ["GET", "What is pushed to an MCP session", "text/event-stream"],
  ["DELETE", "End an MCP session", "text/plain"],
] as const;

export function channelMcpRoutes(
  services: Uses<"channels" | "version" | "log" | "attached" | "tokens" | "publicUrl">,
): Route[] {
  const { channels, version, log, attached } = services;
  const { presence, interrupt } = attached;

  return METHODS.map(([method, summary, answer]) =>
    route(`${method} /mcp/:channel`, {
      summary,
      scope: "agent:read",
      answer,
      async handle({ params: { channel }, principal, request }) {
        await channels.require(channel);
        const channelAccess = accessChannel(services, { channel, principal, request });
        return serveChannelMcp(
          {
            ...channelAccess,
            channel,
            version,
            readBody: () => readBody(request, MAX_UPLOAD_REQUEST_BYTES),
            requireWrite: () => requireScope(principal, "agent:write"),
            join: (session, client) => channelAccess.join(session, client, "mcp"),
            renew: (session) => presence.renew({ channel, session }),
            end: (session) => presence.end(channel, session),
            interrupt: (session) => interrupt(channel, session),
            onFault: (err) => log.error({ err, channel }, "a tool failed"),
          },
          request,
        );
      },
    }),
  );
}
