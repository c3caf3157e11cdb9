import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { Delivery } from "../../channels/deliveries.ts";
import { ignoring } from "../../core/errors.ts";
import { Finding } from "../../core/finding.ts";
import { parse } from "../../core/parse.ts";
import { TransportForm } from "../../core/ports/transport-form.ts";
import { baseUrl } from "../base-url.ts";
import { ok, type Route, readBody, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { ListedChannel } from "./shapes.ts";

const MAX_HOOK_BYTES = 1024 * 1024;

export function channelRoutes(
  services: Uses<
    | "channels"
    | "definitions"
    | "vaults"
    | "holds"
    | "channelRuntime"
    | "dryRun"
    | "clients"
    | "tokens"
    | "attached"
    | "publicUrl"
  >,
): Route[] {
  const { channels, definitions, vaults, holds, channelRuntime, dryRun } = services;
  const fields = channels.forms.flatMap(({ name, fields }) =>
    fields.map((field) => `\n- ${field.name} (${name}): ${field.label}. ${field.hint}`),
  );
  const Channel = z.object({
    name: slug,
    transport: z.enum(channels.transports).default("vault"),
    config: z
      .looseObject({ agent: slug.optional().describe("Who answers it. Without one, an attached session does.") })
      .prefault({})
      .describe(
        `Also the fields of its transport. One that is left out keeps its value, and null removes it:${fields.join("")}`,
      ),
  });
  const VaultChannel = Channel.extend({
    config: z.strictObject({
      agent: slug.optional(),
      vault: slug.optional(),
      vaultUrl: z.string().optional(),
      token: z.string().optional(),
      webhookSecret: z.string().optional(),
      notePathPrefix: z
        .string()
        .regex(/^[\w-]{1,64}(\/[\w-]{1,64}){0,3}$/, "must be a folder, such as channel")
        .optional(),
    }),
  });

  /** With an address or a token, as a hub's connection sends them, `vault` is a remote vault's own name. */
  async function saveVaultChannel({ config: given, ...channel }: z.output<typeof VaultChannel>): Promise<void> {
    const { vaultUrl: url, token, webhookSecret, ...config } = given;
    if (!(url || token || webhookSecret)) return channels.save({ ...channel, config });
    const { name: vault } = await vaults.add({
      vault: config.vault ?? "default",
      url,
      token,
      webhookSecret,
      definitions: false,
    });
    // An agent of that vault has this very channel already.
    const owner = (await definitions.agents()).find(({ name }) => name === channel.name);
    if (owner?.definedIn !== vault) await channels.save({ ...channel, config: { ...config, vault } });
  }

  return [
    route("GET /api/transports", {
      summary: "List the transports, each with the form that sets up a channel",
      answer: z.object({ transports: z.array(TransportForm) }),
      handle: async () => ({ transports: channels.forms }),
    }),
    route("POST /hooks/:channel", {
      summary: "Deliver to a channel whose transport takes requests, and checks the sender. It is stored first",
      scope: "public",
      allowsClosingSlash: true,
      answer: "*/*",
      handle: ({ params, request }) =>
        channelRuntime.receive(params.channel, request.headers, () => readBody(request, MAX_HOOK_BYTES)),
    }),
    route("GET /api/channels", {
      summary: "List channels",
      answer: z.object({ channels: z.array(ListedChannel) }),
      handle: async ({ request }) => ({
        channels: await Array.fromAsync(await channels.list(), async (channel) => {
          const findings = await channelRuntime.status(channel.name);
          const { hookPath, ...facts } = await channelRuntime.describe(channel.name);
          return {
            ...channel,
            ...facts,
            hookUrl: hookPath && new URL(hookPath, services.publicUrl ?? `${baseUrl(request, services)}/`).href,
            findings: channel.transport === "vault" && findings.length === 0 ? undefined : findings,
          };
        }),
      }),
    }),
    route("POST /api/channels", {
      summary: "Add a channel, or change the one of that name",
      body: Channel,
      answer: ok({ name: z.string(), transport: z.string(), live: z.boolean() }),
      async handle({ body }) {
        await (body.transport === "vault"
          ? saveVaultChannel(parse(VaultChannel, body, "The channel"))
          : channels.save(body));
        await holds.reconsider();
        return { ok: true, name: body.name, transport: body.transport, live: true };
      },
    }),
    route("GET /api/channels/:channel/deliveries", {
      summary: "List what a webhook or a mailbox has lately been sent, newest first, and what became of each",
      answer: z.object({ deliveries: z.array(Delivery) }),
      handle: async ({ params }) => ({ deliveries: await channelRuntime.deliveries(params.channel) }),
    }),
    route("POST /api/channels/:channel/test", {
      summary: "Say who answers a channel, and whether a message would run. Sends and spends nothing",
      answer: z.object({ findings: z.array(Finding) }),
      handle: async ({ params }) => ({
        findings: [...(await dryRun(params.channel)), ...(await channelRuntime.status(params.channel))],
      }),
    }),
    route("DELETE /api/channels/:channel", {
      summary: "Remove a channel. Its messages stay",
      answer: ok({ name: z.string(), removed: z.boolean() }),
      async handle({ params: { channel } }) {
        const removed = await channels.remove(channel);
        if (removed) await revokeChannelAccess(services, channel);
        await definitions.retryErrors();
        await holds.reconsider();
        return { ok: true, name: channel, removed };
      },
    }),
  ];
}

/** Ends what was let in to a channel that the owner has removed, or it would be let in to the next one of that name. */
async function revokeChannelAccess(
  { clients, tokens, attached }: Uses<"clients" | "tokens" | "attached">,
  channel: string,
): Promise<void> {
  const isGone = ignoring("not_found");
  for (const client of await clients.list())
    if (client.channel === channel) await clients.revoke(client.id).catch(isGone);
  for (const token of await tokens.list("bearer"))
    if (token.channel === channel) await tokens.revoke(token.id).catch(isGone);
  await attached.presence.end(channel);
}
