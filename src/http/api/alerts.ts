import { z } from "zod";
import { Subscription } from "../../alerts/push.ts";
import { TandemError } from "../../core/errors.ts";
import { Line } from "../../core/message.ts";
import { type Principal, personOf } from "../../core/principal.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const Unread = z.object({
  id: z.string().describe("The thread's last unread message."),
  channel: z.string(),
  threadId: z.string().optional().describe("Absent for a main thread, and for a post from another channel's thread."),
});

const TEST_NEWS = { title: "Tandem", body: "Notifications work on this device.", path: "chat" };

function signInOf({ id, isBrowser }: Principal): string {
  if (id && isBrowser) return id;
  throw new TandemError("invalid_request", "Only a signed-in browser takes pushes. Turn them on in the web app.");
}

/** What a person has yet to read, and how their browsers hear of it. */
export function alertRoutes({ history, push }: Uses<"history" | "push">): Route[] {
  const forAnyPerson = { memberScope: "agent:read" } as const;
  return [
    route("GET /api/unread", {
      summary: "List the threads with messages that the caller has not read in the web app, the latest 200",
      ...forAnyPerson,
      answer: z.object({ unread: z.array(Unread) }),
      handle: async ({ principal }) => ({ unread: await history.unread(personOf(principal)) }),
    }),

    route("POST /api/unread/clear", {
      summary: "Mark threads as read",
      ...forAnyPerson,
      body: z.strictObject({ ids: z.array(Line).max(200).optional().describe("As listed. Default: all.") }),
      handle: ({ body, principal }) => history.markRead(personOf(principal), body.ids),
    }),

    route("GET /api/push", {
      summary: "Get the key with which a browser subscribes to pushes",
      ...forAnyPerson,
      answer: z.object({ publicKey: z.string() }),
      handle: async () => ({ publicKey: await push.publicKey() }),
    }),

    route("PUT /api/push", {
      summary: "Have this browser alerted by Web Push, for as long as it is signed in",
      ...forAnyPerson,
      body: Subscription,
      handle: ({ body, principal }) => push.subscribe(signInOf(principal), personOf(principal), body),
    }),

    route("DELETE /api/push", {
      summary: "Stop the pushes to this browser",
      ...forAnyPerson,
      handle: ({ principal }) => push.unsubscribe(signInOf(principal)),
    }),

    route("POST /api/push/test", {
      summary: "Send this browser a push",
      ...forAnyPerson,
      async handle({ principal }) {
        const [outcome] = await push.send(
          { sign_in_id: signInOf(principal) },
          TEST_NEWS,
          new Date(Date.now() + 60_000),
        );
        if (outcome === "down")
          throw new TandemError("conflict", "This browser's push service cannot be reached. Try again later.");
        if (outcome !== "taken")
          throw new TandemError(
            "conflict",
            "This browser's push service refuses. Turn notifications off and on again.",
          );
      },
    }),
  ];
}
