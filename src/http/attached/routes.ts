import { z } from "zod";
import { TandemError } from "../../core/errors.ts";
import { Line } from "../../core/message.ts";
import { AttachedSession, Unattended } from "../../core/ports/attached.ts";
import { SessionsOverview } from "../api/shapes.ts";
import { baseUrl, PREFIX } from "../base-url.ts";
import { eventStream } from "../event-stream.ts";
import { type Route, route } from "../route.ts";
import { checkChannel } from "../router.ts";
import type { Uses } from "../services.ts";
import { callRoutes } from "./calls.ts";
import { channelMcpRoutes } from "./mcp.ts";

/** The routes of attached clients, of the owner who looks after them, and of a scratch channel's watchers. */
export function attachedRoutes(
  services: Uses<"channels" | "bus" | "attached" | "publicUrl" | "version" | "log" | "tokens" | "revocations">,
): Route[] {
  const { channels, bus, attached } = services;

  return [
    ...channelMcpRoutes(services),
    ...callRoutes(services),
    route("GET /api/sessions", {
      summary: "List the attached sessions that are connected, and the channels that wait for one",
      answer: z.object({ sessions: z.array(AttachedSession), unattended: z.array(Unattended) }),
      handle: async () => ({
        sessions: await attached.presence.list(),
        unattended: await attached.unattended(),
      }),
    }),
    route("GET /api/channels/:channel/sessions", {
      summary: "Say how to connect a session to a channel, who is connected, and what waits",
      answer: SessionsOverview,
      async handle({ params: { channel }, request }) {
        const overview = await attached.overview(channel);
        const base = baseUrl(request, services);
        const url = `${base.endsWith(PREFIX) ? base : base + PREFIX}/mcp/${channel}`;
        const word = /^[\w:/.-]+$/.test(url) ? url : `'${url.replaceAll("'", "%27")}'`;
        // Until it has been refused once, Claude Code looks for the issuer only at the root of the host.
        const root = baseUrl({ url: new URL("/", request.url).href, headers: request.headers }, services);
        const signIn = [...(new URL(root).pathname !== "/" ? ["claude mcp get agent"] : []), "claude mcp login agent"];
        return { ...overview, url, signIn, connect: `claude mcp add --transport http agent ${word}` };
      },
    }),
    route("GET /ui/events", {
      summary: "Follow what is sent to an http-ui channel. Takes a bearer token or a ticket",
      scope: "agent:read",
      checksChannel: true,
      query: z.object({ channel: Line, ticket: z.string().optional() }),
      answer: "text/event-stream",
      async handle({ query: { channel }, principal }) {
        checkChannel(principal, channel);
        if (!(await channels.require(channel)).isScratch) {
          throw new TandemError("not_found", `${channel} is not an http-ui channel. Follow its turn-events instead.`);
        }
        return eventStream((send, end) => {
          const listening = new DisposableStack();
          listening.defer(bus.subscribe("ui", channel, ({ event, data }) => send(event, data)));
          listening.defer(
            bus.subscribe("channel", channel, () => {
              send("close", {});
              end();
            }),
          );
          return () => listening.dispose();
        });
      },
    }),
  ];
}
