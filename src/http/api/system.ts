import { z } from "zod";
import { dayOf } from "../../budgets/spend.ts";
import { EVERYONE } from "../../core/audience.ts";
import { databaseDamaged } from "../../core/errors.ts";
import { Finding } from "../../core/finding.ts";
import { Usage } from "../../core/message.ts";
import { BUILT_IN_PRICES } from "../../core/prices.ts";
import { audiencesOf, hasScope, type Principal } from "../../core/principal.ts";
import { Price, Settings } from "../../core/settings.ts";
import { count, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { Failure, Hold } from "./shapes.ts";

const Health = z.object({
  status: z.literal("ok"),
  version: z.string(),
  demo: z.boolean().optional(),
  channels: z
    .array(
      z.object({
        name: z.string(),
        kind: z.string(),
        clients: z.number().describe("Bridges and other followers of /events."),
        mcp_sessions: z.number(),
      }),
    )
    .optional(),
  total_clients: z.number().optional(),
  dependencies: z.object({ ok: z.boolean(), missing: z.array(z.string()) }).optional(),
  programmatic_agents: z
    .array(z.object({ name: z.string(), channel: z.string(), backend: z.string(), status: z.string() }))
    .optional(),
});

/** For figures that say nothing of what anyone wrote. A member gets their own, and anyone else the whole. */
const ownOrAll = (principal: Principal) => (principal.isMember ? audiencesOf(principal) : EVERYONE);

const SettingsAnswer = z.object({ settings: Settings, builtInPrices: z.record(z.string(), Price) });

export function systemRoutes(
  services: Uses<
    | "version"
    | "demo"
    | "channels"
    | "definitions"
    | "preferences"
    | "operations"
    | "missingPrograms"
    | "doctor"
    | "checkVersion"
    | "history"
    | "holds"
    | "attached"
  >,
): Route[] {
  const {
    version,
    demo,
    channels,
    definitions,
    preferences,
    operations,
    missingPrograms,
    doctor,
    checkVersion,
    history,
    holds,
    attached,
  } = services;
  return [
    route("GET /health", {
      summary: "Say that the daemon is up, and with a token what it serves. A damaged database is a 503",
      scope: "public",
      answer: Health,
      async handle({ principal }) {
        if ((await operations.database()).status === "fail") throw databaseDamaged();
        if (!hasScope(principal, "agent:read") || principal.channel) return { status: "ok" as const, version };
        const sessions = await attached.presence.list();
        const connected = (via: string, name?: string) =>
          sessions.filter((session) => session.via === via && session.channel === (name ?? session.channel)).length;
        const missing = missingPrograms();
        const activity = await history.activity();
        const programmatic = (await definitions.agents()).filter(({ backend }) => backend === "programmatic");
        return {
          status: "ok" as const,
          version,
          demo,
          channels: (await channels.list()).map(({ name, transport }) => ({
            name,
            kind: transport,
            clients: connected("bridge", name),
            mcp_sessions: connected("mcp", name),
          })),
          total_clients: connected("bridge"),
          dependencies: { ok: missing.length === 0, missing },
          programmatic_agents: programmatic.map(({ name, backend }) => ({
            name,
            channel: name,
            backend,
            status: activity.get(name) ?? "idle",
          })),
        };
      },
    }),
    route("GET /api/doctor", {
      summary: "Check the sandbox, the CLI, the credentials and the database",
      answer: z.object({ findings: z.array(Finding) }),
      handle: async () => ({ findings: await doctor() }),
    }),
    route("GET /api/version", {
      summary: "Get the version that is running, and whether an upgrade has made a restart due",
      answer: z.object({ version: z.string(), findings: z.array(Finding) }),
      handle: async () => ({ version, findings: [checkVersion()] }),
    }),
    route("GET /api/holds", {
      summary: "List what is held, and why",
      scope: "agent:read",
      memberScope: "agent:read",
      answer: z.object({ holds: z.array(Hold) }),

      handle: async ({ principal }) => ({ holds: await holds.list(ownOrAll(principal)) }),
    }),
    route("POST /api/holds/retry", {
      summary: "Have held work try again now, unless it waits for a known, later time",
      handle: () => holds.probeAll(),
    }),
    route("GET /api/failures", {
      summary: "List the latest messages of the past week that failed",
      scope: "agent:read",
      memberScope: "agent:read",
      answer: z.object({ failures: z.array(Failure) }),
      handle: async ({ principal }) => ({ failures: await history.failures(audiencesOf(principal)) }),
    }),
    route("GET /api/usage", {
      summary: "Get tokens and cost by day and agent",
      scope: "agent:read",
      memberScope: "agent:read",
      query: z.object({ days: count(30, 3660) }),
      answer: z.object({ today: z.string(), usage: z.array(Usage.extend({ day: z.string(), agent: z.string() })) }),
      handle: async ({ query, principal }) => ({
        today: dayOf(new Date()),
        usage: await history.usage(query.days, ownOrAll(principal)),
      }),
    }),
    route("GET /api/settings", {
      summary: "Get the settings",
      answer: SettingsAnswer,
      handle: async () => ({
        settings: await preferences.read(),
        builtInPrices: BUILT_IN_PRICES,
      }),
    }),
    route("PATCH /api/settings", {
      summary: "Change settings. Prices are merged by model, and null removes one",
      body: Settings.extend({ prices: z.record(z.string().min(1), Price.nullable()) }).partial(),
      answer: SettingsAnswer,
      async handle({ body }) {
        const settings = await preferences.change(body);
        await holds.reconsider();
        await operations.applyRetention();
        return { settings, builtInPrices: BUILT_IN_PRICES };
      },
    }),
  ];
}
