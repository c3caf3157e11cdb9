import { randomUUID } from "node:crypto";
import { z } from "zod";
import { noSuchFileId } from "../../conversations/history.ts";
import { noSuchMessage, noSuchThread } from "../../conversations/rows.ts";
import { EVERYONE, FIRST_OWNER, includes } from "../../core/audience.ts";
import { TandemError } from "../../core/errors.ts";
import { AUTOMATION, decodeUpload, Line, MAX_UPLOAD_REQUEST_BYTES, Upload } from "../../core/message.ts";
import { audiencesOf, isOwner, personOf } from "../../core/principal.ts";
import { download } from "../download.ts";
import { eventStream } from "../event-stream.ts";
import { count, ok, type Route, route } from "../route.ts";
import { checkVisible } from "../router.ts";
import type { Uses } from "../services.ts";
import { ListedMessage, Timeline, WhoseQuery } from "./shapes.ts";

const Send = z.object({
  text: z.string(),
  id: Line.optional(),
  subject: Line.optional(),
  inReplyTo: Line.optional(),
  threadId: Line.optional(),
  newThread: z.boolean().optional().describe("Opens a thread for it, whatever the agent's mode."),
  automated: z
    .boolean()
    .optional()
    .describe("No person wrote it: it is never a command, and the agent may stay silent."),
  ageMs: z
    .int()
    .min(0)
    .max(1e12)
    .optional()
    .describe("How long ago it was written, if it has waited. It then answers no later request."),
  writer: Line.optional().describe("The id of the person who wrote it. It is refused if the caller is another."),
  files: z.array(Upload.transform(decodeUpload)).optional(),
});

export function messageRoutes(
  services: Uses<"threads" | "chatAccess" | "people" | "channels" | "bus" | "accept" | "control" | "history">,
): Route[] {
  const { threads, chatAccess, people, channels, bus, accept, control, history } = services;
  /** A removed agent's messages can still be read. */
  const requireReadable = async (channel: string) =>
    (await history.hasMessages(channel, EVERYONE)) || channels.require(channel);

  return [
    route("POST /api/channels/:channel/send", {
      summary: "Send a message. A repeated id is one message",
      scope: "agent:send",
      memberScope: "agent:send",
      body: Send,
      maxBodyBytes: MAX_UPLOAD_REQUEST_BYTES,
      answer: ok({ id: z.string(), threadId: z.string() }),
      async handle({
        params: { channel },
        body: { id = randomUUID(), automated, ageMs, writer, ...message },
        principal,
      }) {
        if (message.newThread && message.threadId !== undefined)
          throw new TandemError(
            "invalid_request",
            `"newThread" opens a thread, and "threadId" names one. Leave out one of them.`,
          );
        const person = personOf(principal);
        if (writer !== undefined && writer !== person)
          throw new TandemError("unauthorized", "Someone else is signed in now. Sign in as whoever wrote the message.");
        const extra = ageMs ? { ts: new Date(Date.now() - ageMs).toISOString() } : undefined;
        const thread = message.threadId === undefined ? undefined : await threads.get(message.threadId);
        if (thread && !includes(audiencesOf(principal), thread.audience)) throw noSuchThread(thread.id);
        const audience = thread?.channel === channel ? thread.audience : person;
        await chatAccess.requireWritable(person, { channel, threadId: thread?.id });
        const signed = await people.signatureOf(person);
        const by = automated ? ({ ...signed, author: "automation", sender: AUTOMATION } as const) : signed;
        // One person's id must not make another's message a repeat.
        const sourceId = person === FIRST_OWNER ? id : `${person}:${id}`;
        const from = { ...by, audience, source: `api:${channel}`, sourceId, byOwner: isOwner(principal) };
        return { ok: true, ...(await accept({ ...message, ...from, channel, extra, fromApp: principal.isBrowser })) };
      },
    }),
    route("GET /api/channels/:channel/messages", {
      summary: "List a channel's latest messages, oldest first",
      scope: "agent:read",
      memberScope: "agent:read",
      query: z.object({
        limit: count(200, 1000),
        before: Line.optional(),
        around: Line.optional().describe("A message's id. Half of the limit comes before it."),
        subject: Line.optional(),
        threadId: Line.optional(),
        main: z
          .stringbool()
          .optional()
          .describe("With true, leaves out the channel's threads other than its main one."),
        person: WhoseQuery,
      }),
      answer: z.object({
        messages: z.array(ListedMessage).describe("Fewer than the limit once they hold 8 MiB of text."),
        hasEarlier: z.boolean().describe("To get those, ask again with the first message's id as before."),
        hasLater: z.boolean().describe("With around: whether messages follow these."),
      }),
      async handle({ params: { channel }, query: { person, ...query }, principal }) {
        await requireReadable(channel);
        const audiences = await people.narrow(audiencesOf(principal), person);
        return history.messages({ channel, audiences, ...query });
      },
    }),
    route("GET /api/channels/:channel/turn-events", {
      summary: "Follow a channel's turns live. Takes a bearer token or a ticket",
      scope: "agent:read",
      memberScope: "agent:read",
      query: z.object({ ticket: z.string().optional() }),
      answer: "text/event-stream",
      async handle({ params: { channel }, principal }) {
        await channels.require(channel);
        const audiences = audiencesOf(principal);
        return eventStream((send, end) => {
          const listening = new DisposableStack();
          listening.defer(
            bus.subscribe("turn", channel, ({ audience, ...event }) => {
              if (includes(audiences, audience)) send("turn", event);
            }),
          );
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
      memberScope: "agent:send",
      body: z.object({ threadId: Line.optional() }),
      answer: ok({ stopped: z.array(z.string()) }),
      async handle({ params: { channel }, body, principal }) {
        await requireReadable(channel);
        return {
          ok: true,
          stopped: await control.stop({ channel, audiences: audiencesOf(principal), id: body.threadId }),
        };
      },
    }),
    route("GET /api/messages/:id", {
      summary: "Get an inbound message with its replies and its timeline",
      scope: "agent:read",
      memberScope: "agent:read",
      checksChannel: true,
      answer: Timeline,
      async handle({ params, principal }) {
        const timeline = await history.timeline(params.id);
        checkVisible(principal, { ...timeline.message, channel: timeline.answerChannel }, noSuchMessage(params.id));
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
        memberScope: "agent:send",
        checksChannel: true,
        answer: ok({ id: z.string() }),
        async handle({ params: { id }, principal }) {
          await control[action](id, (inbound) => checkVisible(principal, inbound, noSuchMessage(id)));
          return { ok: true, id };
        },
      }),
    ),
    route("GET /api/files/:id", {
      summary: "Download a message's file",
      scope: "agent:read",
      memberScope: "agent:read",
      checksChannel: true,
      answer: "application/octet-stream",
      async handle({ params, principal }) {
        const file = await history.file(params.id);
        checkVisible(principal, file, noSuchFileId(params.id));
        return download(file);
      },
    }),
  ];
}
