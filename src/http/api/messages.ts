import { randomUUID } from "node:crypto";
import { z } from "zod";
import { AUTOMATION, decodeUpload, Line, MAX_UPLOAD_REQUEST_BYTES, Upload } from "../../core/message.ts";
import { isOwner } from "../../core/principal.ts";
import { download } from "../download.ts";
import { eventStream } from "../event-stream.ts";
import { count, ok, type Route, route } from "../route.ts";
import { checkChannel } from "../router.ts";
import type { Uses } from "../services.ts";
import { ListedMessage, Timeline } from "./shapes.ts";

const Send = z.object({
  text: z.string(),
  id: Line.optional(),
  subject: Line.optional(),
  inReplyTo: Line.optional(),
  threadId: Line.optional(),
  automated: z
    .boolean()
    .optional()
    .describe("No person wrote it: it is never a command, and the agent may stay silent."),
  files: z.array(Upload.transform(decodeUpload)).optional(),
});

export function messageRoutes(
  services: Uses<"threads" | "channels" | "bus" | "accept" | "control" | "history">,
): Route[] {
  const { threads, channels, bus, accept, control, history } = services;
  /** A removed agent's messages can still be read. */
  const requireReadable = async (channel: string) => (await history.hasMessages(channel)) || channels.require(channel);

  return [
    route("POST /api/channels/:channel/send", {
      summary: "Send a message. A repeated id is one message",
      scope: "agent:send",
      body: Send,
      maxBodyBytes: MAX_UPLOAD_REQUEST_BYTES,
      answer: ok({ id: z.string(), threadId: z.string() }),
      async handle({ params: { channel }, body: { id = randomUUID(), automated, ...message }, principal }) {
        if (message.threadId) await threads.get(message.threadId);
        const by = automated
          ? ({ author: "automation", sender: AUTOMATION } as const)
          : ({ author: "person", sender: "operator" } as const);
        const from = { ...by, source: `api:${channel}`, sourceId: id, byOwner: isOwner(principal) };
        return { ok: true, ...(await accept({ ...message, ...from, channel })) };
      },
    }),
    route("GET /api/channels/:channel/messages", {
      summary: "List a channel's latest messages, oldest first",
      scope: "agent:read",
      query: z.object({
        limit: count(200, 1000),
        before: Line.optional(),
        around: Line.optional().describe("A message's id. Half of the limit comes before it."),
        subject: Line.optional(),
        threadId: Line.optional(),
      }),
      answer: z.object({ messages: z.array(ListedMessage) }),
      async handle({ params: { channel }, query }) {
        await requireReadable(channel);
        return { messages: await history.messages({ channel, ...query }) };
      },
    }),
    route("GET /api/channels/:channel/turn-events", {
      summary: "Follow a channel's turns live. Takes a bearer token or a ticket",
      scope: "agent:read",
      query: z.object({ ticket: z.string().optional() }),
      answer: "text/event-stream",
      async handle({ params: { channel } }) {
        await channels.require(channel);
        return eventStream((send, end) => {
          const listening = new DisposableStack();
          listening.defer(bus.subscribe("turn", channel, (event) => send("turn", event)));
          // A reader that is cut off catches up from the stored messages.
          listening.defer(bus.subscribe("gap", "", end));
          listening.defer(bus.subscribe("renamed", channel, end));
          queueMicrotask(() => bus.publish("joined", channel, null));
          return () => listening.dispose();
        });
      },
    }),
    route("POST /api/channels/:channel/stop", {
      summary: "Stop the running turns of a channel, or of one of its threads",
      scope: "agent:send",
      body: z.object({ threadId: Line.optional() }),
      answer: ok({ stopped: z.array(z.string()) }),
      async handle({ params: { channel }, body }) {
        await requireReadable(channel);
        return { ok: true, stopped: await control.stop({ channel, id: body.threadId }) };
      },
    }),
    route("GET /api/messages/:id", {
      summary: "Get an inbound message with its replies and its timeline",
      scope: "agent:read",
      checksChannel: true,
      answer: Timeline,
      async handle({ params, principal }) {
        const timeline = await history.timeline(params.id);
        checkChannel(principal, timeline.answerChannel);
        return timeline;
      },
    }),
    ...(["cancel", "retry"] as const).map((action) =>
      route(`POST /api/messages/:id/${action}`, {
        summary: {
          cancel: "Cancel a message that is waiting or running",
          retry: "Queue a failed or stopped message again",
        }[action],
        scope: "agent:send",
        checksChannel: true,
        answer: ok({ id: z.string() }),
        async handle({ params: { id }, principal }) {
          await control[action](id, (channel) => checkChannel(principal, channel));
          return { ok: true, id };
        },
      }),
    ),
    route("GET /api/files/:id", {
      summary: "Download a message's file",
      scope: "agent:read",
      checksChannel: true,
      answer: "application/octet-stream",
      async handle({ params, principal }) {
        const { channel, bytes, ...file } = await history.file(params.id);
        checkChannel(principal, channel);
        return download({ ...file, size: bytes.length, chunks: () => [bytes] });
      },
    }),
  ];
}
