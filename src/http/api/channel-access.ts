import { z } from "zod";
import { Finding } from "../../core/finding.ts";
import { labelOf, PersonLabel } from "../../core/person.ts";
import { AccessPolicy, AccessRules, Invitation } from "../../core/ports/access.ts";
import { oneLine } from "../../core/text.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const Whose = z
  .string()
  .optional()
  .describe("Whose account it is, by name. Default: a new member's, or the owner's if it is the first.");
/** How a channel's transport is doing, and who may use it. */
export function channelAccessRoutes({
  channels,
  channelRuntime,
  withdrawal,
}: Uses<"channels" | "channelRuntime" | "withdrawal">): Route[] {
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
        person: Whose,
        requireMention: z.boolean().optional(),
        allowFrom: z.array(z.string()).max(1000).optional().describe("Empty: every member of the group."),
      }),
      answer: ok({ person: PersonLabel }),
      handle: async ({ params, body }) => ({
        ok: true,
        person: labelOf(await (await access(params.channel)).allow(params.id, body)),
      }),
    }),
    route("DELETE /api/channels/:channel/access/:id", {
      summary: "Shut a person or a group out, stop their messages there and pause their jobs",
      answer: ok({ removed: z.boolean() }),
      handle: async ({ params }) => ({ ok: true, removed: await withdrawal.shutOut(params.channel, params.id) }),
    }),
    route("POST /api/channels/:channel/pairings/:code", {
      summary: "Allow or deny whoever was given this pairing code",
      body: z.strictObject({ decision: z.enum(["allow", "deny"]), person: Whose }),
      answer: ok({ request: AccessRules.shape.requests.element, person: PersonLabel.optional() }),
      async handle({ params, body }) {
        const { request, holder } = await (await access(params.channel)).decide(
          params.code,
          body.decision === "allow",
          body.person,
        );
        return { ok: true, request, person: holder && labelOf(holder) };
      },
    }),
    route("POST /api/channels/:channel/invitations", {
      summary: "Make a link that pairs the first person to open it within an hour",
      body: z.strictObject({ person: Whose }),
      answer: Invitation,
      status: 201,
      handle: async ({ params, body }) => (await access(params.channel)).invite(body.person),
    }),
  ];
}
