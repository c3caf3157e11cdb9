import { randomUUID } from "node:crypto";
import { z } from "zod";
import { EVERYONE } from "../../core/audience.ts";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import { Line, MAX_UPLOAD_REQUEST_BYTES } from "../../core/message.ts";
import { ANSWERS, CALLS, type Call, type InputOf } from "../../core/ports/attached.ts";
import { download } from "../download.ts";
import { serveLeased } from "../leased.ts";
import { type Route, route } from "../route.ts";
import { checkChannel } from "../router.ts";
import type { Uses } from "../services.ts";
import { accessChannel } from "./channel-access.ts";

const SUMMARIES: Record<Call, string> = {
  pending: "List the messages that wait for an attached session",
  "next-message": "Claim the oldest waiting message",
  release: "Put a claimed message back, or dismiss one",
  reply: "Send to a channel as an attached session. A repeated key is one reply",
  react: "React to a message",
  edit: "Change the text of a message that a session sent",
  download: "Get a short-lived URL for a message's file",
  permission: "Put a session's permission prompt to a person. The verdict comes over /events",
};

const session = Line.optional().describe("Any name that no other session has. It keeps its verdicts to itself.");
const Envelope = z.object({
  channel: Line,
  session,
  key: Line.optional(),
  meta: z.object({ chat_id: Line.optional() }).optional().describe("An inbound message's, in place of chat_id."),
});

/** An attached client's calls as plain HTTP, which is what the stdio bridge speaks. */
export function callRoutes(
  services: Uses<"channels" | "tokens" | "revocations" | "attached" | "log" | "publicUrl">,
): Route[] {
  const { channels, tokens, revocations, attached } = services;

  function callRoute<Name extends Call>(name: Name): Route {
    return route(`POST /api/${name}`, {
      summary: SUMMARIES[name],
      scope: name === "pending" ? "agent:read" : "agent:write",
      checksChannel: true,
      body: Envelope.extend(CALLS[name].shape) as z.ZodType as z.ZodType<z.infer<typeof Envelope> & InputOf<Name>>,
      maxBodyBytes: name === "reply" ? MAX_UPLOAD_REQUEST_BYTES : undefined,
      answer: ANSWERS[name] as z.ZodType,
      async handle({ body, principal, request }) {
        const { channel, session, key, meta } = body;
        checkChannel(principal, channel);
        // Here the channel is a field of the body, so an unknown one is a bad request.
        await channels.require(channel).catch((error) => {
          throw hasCode(error, "unknown_channel") ? new TandemError("invalid_request", messageOf(error)) : error;
        });
        return accessChannel(services, { channel, principal, request })
          .calls(session, key)
          [name]({ ...meta, ...body });
      },
    });
  }

  return [
    ...(Object.keys(CALLS) as Call[]).map(callRoute),
    route("GET /events", {
      summary: "Follow a channel's waiting messages and permission verdicts. Resumes from Last-Event-ID",
      scope: "agent:read",
      checksChannel: true,
      query: z.object({ channel: Line.optional(), session, client: Line.default("Event stream") }),
      answer: "text/event-stream",
      async handle({ query, principal, request }) {
        const { channel = principal.channel ?? "telegram", session = randomUUID(), client } = query;
        checkChannel(principal, channel);
        await channels.require(channel);
        const channelAccess = accessChannel(services, { channel, principal, request });
        await channelAccess.join(session, client, "bridge");
        return channelAccess.stream(session, (push) => push);
      },
    }),
    route("GET /api/download", {
      summary: "Download the file that a ticket is for",
      scope: "public",
      query: z.object({ ticket: z.string().default("") }),
      answer: "application/octet-stream",
      async handle({ query, request }) {
        const ticket = await tokens.findDownload(query.ticket);
        if (!ticket)
          throw new TandemError("unauthorized", "This link is not valid, or has run out. Ask for a new one.");
        const serve = async () => {
          // The ticket was given to someone who may see the file.
          const { bytes, ...file } = await attached.file(ticket.channel, ticket.fileId, EVERYONE);
          return download({ ...file, size: bytes.length, chunks: () => [bytes] });
        };
        const lease = revocations.lease(ticket);
        return lease ? serveLeased(request, lease, serve) : serve();
      },
    }),
  ];
}
