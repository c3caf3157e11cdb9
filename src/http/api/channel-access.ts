import { z } from "zod";
import { Finding } from "../../core/finding.ts";
import { AccessPolicy, AccessRules, Invitation } from "../../core/ports/access.ts";
import { oneLine } from "../../core/text.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

/** How a channel's transport is doing, and who may use it. */
export function channelAccessRoutes({ channels, channelRuntime }: Uses<"channels" | "channelRuntime">): Route[] {
  const { access, status } = channelRuntime;
  return [
    route("GET /api/channels/:channel/status", {
      summary: "Say how a channel's transport is doing, with the fix for each fault",
      answer: z.object({ findings: z.array(Finding) }),
      async handle({ params: { channel } }) {
        await channels.require(channel);
        return { findings: await status(channel) };
      },
    }),
    route("GET /api/channels/:channel/access", {
      summary: "List who may write to a channel's bot, and who has asked to",
      answer: AccessRules,
      handle: async ({ params }) => (await access(params.channel)).read(),
    }),
    route("PATCH /api/channels/:channel/access", {
      summary: "Choose whether a stranger gets a pairing code or silence, or shut everyone out",
      body: z.strictObject({ policy: AccessPolicy.exclude(["open"]) }),
      async handle({ params, body }) {
        await (await access(params.channel)).setPolicy(body.policy);
      },
    }),
    route("PUT /api/channels/:channel/access/:id", {
      summary: "Allow a person or a group, or change a group's rules",
      body: z.strictObject({
        name: z
          .string()
          .transform((name) => oneLine(name, 80))
          .optional(),
        requireMention: z.boolean().optional(),
        allowFrom: z.array(z.string()).max(1000).optional().describe("Empty: every member of the group."),
      }),
      async handle({ params, body }) {
        await (await access(params.channel)).allow(params.id, body);
      },
    }),
    route("DELETE /api/channels/:channel/access/:id", {
      summary: "Shut a person or a group out",
      answer: ok({ removed: z.boolean() }),
      handle: async ({ params }) => ({ ok: true, removed: await (await access(params.channel)).revoke(params.id) }),
    }),
    route("POST /api/channels/:channel/pairings/:code", {
      summary: "Allow or deny whoever was given this pairing code",
      body: z.strictObject({ decision: z.enum(["allow", "deny"]) }),
      answer: ok({ request: AccessRules.shape.requests.element }),
      handle: async ({ params, body }) => ({
        ok: true,
        request: await (await access(params.channel)).decide(params.code, body.decision === "allow"),
      }),
    }),
    route("POST /api/channels/:channel/invitations", {
      summary: "Make a link that pairs the first person to open it within an hour",
      answer: Invitation,
      status: 201,
      handle: async ({ params }) => (await access(params.channel)).invite(),
    }),
  ];
}
