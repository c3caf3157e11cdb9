import { z } from "zod";
import { LOOPBACK_NAMES } from "../../core/loopback.ts";
import { ListedPerson, PersonName, ReachNotice, SharedTag, UsableChannel } from "../../core/person.ts";
import { Invitation } from "../../core/ports/access.ts";
import { personOf } from "../../core/principal.ts";
import { baseUrl } from "../base-url.ts";
import { archiveDownload } from "../download.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const Draft = z.strictObject({
  name: PersonName,
  role: z.enum(["owner", "member"]).default("member"),
  agents: z.array(z.string()).max(1000).default([]).describe("By name. An owner has all."),
  sharedTags: z.array(SharedTag).max(100).default([]).describe("The owner's notes with these tags are open to them."),
  dailyBudgetUsd: z.number().min(0).nullish(),
});

const Changes = z
  .strictObject({
    name: PersonName,
    role: Draft.shape.role.unwrap(),
    agents: Draft.shape.agents.unwrap(),
    sharedTags: Draft.shape.sharedTags.unwrap(),
    dailyBudgetUsd: Draft.shape.dailyBudgetUsd,
  })
  .partial();

/** A `:person` is a name or an id. */
export function peopleRoutes(
  services: Uses<"people" | "removal" | "chatAccess" | "tokens" | "channelRuntime" | "publicUrl">,
): Route[] {
  const { people, removal, chatAccess, tokens, channelRuntime } = services;

  async function inviteBrowser(nameOrId: string, request: Request): Promise<Invitation> {
    const person = await people.require(nameOrId);
    const { token, expires_at: expiresAt } = await tokens.mintInvitation(person);
    const base = services.publicUrl?.href.replace(/\/$/, "") ?? baseUrl(request, services);
    const where = LOOPBACK_NAMES.includes(new URL(base).hostname)
      ? " It works on this machine alone. Other devices need Tandem to have a public address."
      : "";
    return {
      url: `${base}/sign-in?code=${token}`,
      expiresAt,
      hint: `It signs one browser in as ${person.name}, within three days.${where}`,
    };
  }

  return [
    route("GET /api/me", {
      summary: "Say who the caller is, where they can write, and what they have spent today",
      scope: "agent:read",
      memberScope: "agent:read",
      answer: z.object({ person: ListedPerson, channels: z.array(UsableChannel) }),
      handle: async ({ principal }) => ({
        person: await people.describe(personOf(principal)),
        channels: await chatAccess.usableChannels(personOf(principal)),
      }),
    }),

    route("GET /api/people", {
      summary: "List the people and the group chats, with what each has spent today",
      answer: z.object({ people: z.array(ListedPerson), groups: z.array(ListedPerson) }),
      async handle() {
        const all = await people.list();
        return {
          people: all.filter(({ role }) => role !== "group"),
          groups: all.filter(({ role }) => role === "group"),
        };
      },
    }),

    route("POST /api/people", {
      summary: "Add a person, and say what they can reach",
      body: Draft,
      answer: ok({ person: ListedPerson, reach: ReachNotice }),
      status: 201,
      async handle({ body }) {
        const person = await people.add(body);
        return { ok: true, person, reach: await people.reach(person) };
      },
    }),

    route("POST /api/reach-previews", {
      summary: "Say what someone would be able to reach with this role, these agents and these tags",
      body: Draft.pick({ role: true, agents: true, sharedTags: true }),
      answer: ReachNotice,
      handle: ({ body }) => people.reach(body),
    }),

    route("GET /api/people/:person", {
      summary: "Describe a person or a group, and what removing them ends",
      answer: z.object({ person: ListedPerson, reach: ReachNotice, consequences: z.array(z.string()) }),
      async handle({ params }) {
        const person = await people.describe(params.person);
        return { person, reach: await people.reach(person), consequences: await removal.consequences(person.id) };
      },
    }),

    route("PATCH /api/people/:person", {
      summary: "Change a person or a group. A null budget is none, and a new role signs them out",
      body: Changes,
      answer: ok({ person: ListedPerson, reach: ReachNotice }),
      async handle({ params, body }) {
        const person = await people.change(params.person, body);
        return { ok: true, person, reach: await people.reach(person) };
      },
    }),

    route("POST /api/people/:person/invitations", {
      summary:
        "Make a link that signs one browser in as this person or, with a channel, pairs one account with its bot",
      body: z.strictObject({ channel: z.string().optional() }),
      answer: Invitation,
      status: 201,
      handle: async ({ params, body: { channel }, request }) =>
        channel === undefined
          ? inviteBrowser(params.person, request)
          : (await channelRuntime.access(channel)).invite(params.person),
    }),

    route("DELETE /api/people/:person", {
      summary:
        "Remove a person or a group: end their sign-ins, chats, messages and schedules, and keep or delete their data",
      query: z.object({
        data: z
          .enum(["keep", "delete"], "must be keep, to export their data first, or delete")
          .describe("Kept data can be exported, and deleted later."),
      }),
      handle: ({ params, query }) => removal.remove(params.person, query.data),
    }),

    route("GET /api/people/:person/export", {
      summary: "Download a removed person's messages, notes and private folders as a .tar.gz",
      query: z.object({
        thisNodeOnly: z.stringbool().default(false).describe("In a cluster, leaves out the folders on other nodes."),
      }),
      answer: "application/gzip",
      handle: async ({ params, query }) => archiveDownload(await removal.export(params.person, query)),
    }),
  ];
}
