import { isAbsolute } from "node:path";
import { PassThrough } from "node:stream";
import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { Original, type OriginalImportOptions } from "../../core/ports/parachute.ts";
import { type ImportProgress, ImportReport } from "../../core/ports/transfer.ts";
import { TAGS } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { hasScope } from "../../core/principal.ts";
import { importLines } from "../import-lines.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

/** The trigger with which a vault announces a channel's inbound notes. A hub fills in the two placeholders. */
const TRIGGER_TEMPLATE = {
  name: "channel_inbound_<channel>",
  events: ["created"],
  when: { tags: [TAGS.inbound], has_metadata: ["agent"], missing_metadata: ["channel_inbound_rendered_at"] },
  action: { webhook: "<hub-origin>/agent/api/vault/inbound", send: "json" },
};

export function parachuteRoutes({ parachute, log }: Uses<"parachute" | "log">): Route[] {
  /** The import goes on to its end, even if nobody reads these. */
  async function* reportsOf(options: OriginalImportOptions): AsyncGenerator<ImportProgress, void> {
    const reports = new PassThrough({ objectMode: true });
    const ended = parachute
      .importOriginal({
        ...options,
        onRemark: (remark, counts) => reports.write({ counts, remarks: [remark], finished: false }),
      })
      .finally(() => reports.end());
    ended.catch(() => {});
    yield* reports;
    const { counts, waiting } = await ended;
    yield { counts, waiting, remarks: [], finished: true };
  }

  return [
    route("GET /api/vaults", {
      summary: "List the vaults of the Parachute install, or without one the embedded vault",
      answer: z.object({
        vaults: z.array(z.string()),
        /** The hub's alone, each with the address of its server. */
        installed: z.array(z.object({ vault: z.string(), url: z.string().optional() })),
      }),
      async handle() {
        const installed = await parachute.vaults();
        return { vaults: installed?.map(({ vault }) => vault) ?? [EMBEDDED], installed: installed ?? [] };
      },
    }),
    route("GET /api/import/original", {
      summary: "Say where Parachute Agent has left its state, if it has",
      answer: z.object({ original: Original.optional() }),
      handle: async () => ({ original: await parachute.original() }),
    }),
    route("POST /api/import/original", {
      summary: "Take over Parachute Agent's agents, conversations, channels, vaults and credentials",
      body: z.strictObject({
        from: z.string().refine(isAbsolute, "must be an absolute path").optional(),
        dryRun: z.boolean().default(false),
        overwrite: z.boolean().default(false),
        trust: z.boolean().default(false).describe("Confirms the jobs and the reach that a dry run lists as waiting."),
        stream: z.boolean().default(false).describe("Answer a line of JSON for each thing, as it is dealt with."),
      }),
      answer: ImportReport.extend({ folder: z.string() }),
      handle: ({ body: { stream, ...options }, request }) =>
        stream ? importLines(reportsOf(options), request, log) : parachute.importOriginal(options),
    }),
  ];
}

/** What a Parachute hub reads to learn how the daemon is set up. */
export function moduleConfigRoutes({ channels }: Uses<"channels">): Route[] {
  const Listed = z.object({ name: slug, transport: z.enum(channels.transports) });
  const config = z.looseObject({ agent: slug.optional() }).optional().describe("Also the fields of its transport.");
  const ChannelsFile = z.object({ channels: z.array(Listed.extend({ config })) });

  return [
    route("GET /.parachute/config", {
      summary: "Get the template of a channel's vault trigger, and with a token the channels",
      scope: "public",
      answer: z.object({ channels: z.array(Listed), triggerTemplate: z.record(z.string(), z.unknown()) }),
      async handle({ principal }) {
        const known = hasScope(principal, "agent:read") ? await channels.list() : [];
        return {
          channels: known
            .filter(({ name }) => name === (principal.channel ?? name))
            .map(({ name, transport }) => ({ name, transport })),
          triggerTemplate: TRIGGER_TEMPLATE,
        };
      },
    }),
    route("GET /.parachute/config/schema", {
      summary: "Get the JSON Schema of a list of channels",
      scope: "public",
      answer: z.record(z.string(), z.unknown()),
      handle: async () => z.toJSONSchema(ChannelsFile, { io: "input" }),
    }),
  ];
}
