import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { Finding } from "../../model/finding.ts";
import { parse } from "../../model/parse.ts";
import { type Route, route } from "../route.ts";
import type { Services } from "../services.ts";
import { ListedChannel, ok } from "./shapes.ts";

export function channelRoutes({ channels, definitions, threads, vault }: Services): Route[] {
  const Channel = z.object({
    name: slug,
    transport: z.enum(channels.transports).default("vault"),
    config: z.looseObject({ agent: slug.optional() }).prefault({}).describe("Also the fields of its transport."),
  });
  const VaultChannel = Channel.extend({
    config: z.strictObject({ vault: z.enum([vault.name]).default(vault.name), agent: slug.optional() }),
  });

  return [
    route(
      {
        method: "get",
        path: "/api/channels",
        summary: "List channels",
        scope: "agent:admin",
        answer: z.object({ channels: z.array(ListedChannel) }),
      },
      async () => ({
        channels: await Array.fromAsync(await channels.list(), async (channel) => ({
          ...channel,
          findings: channel.transport === "vault" ? undefined : await threads.channels.status(channel.name),
        })),
      }),
    ),
    route(
      {
        method: "post",
        path: "/api/channels",
        summary: "Add a channel, or change the one of that name",
        scope: "agent:admin",
        body: Channel,
        answer: ok({ name: z.string(), transport: z.string(), live: z.boolean() }),
      },
      async ({ body }) => {
        await channels.save(body.transport === "vault" ? parse(VaultChannel, body, "The channel") : body);
        await threads.reconsider();
        return { ok: true, name: body.name, transport: body.transport, live: true };
      },
    ),
    route(
      {
        method: "post",
        path: "/api/channels/:channel/test",
        summary: "Say who answers a channel, and whether a message would run. Sends and spends nothing",
        scope: "agent:admin",
        answer: z.object({ findings: z.array(Finding) }),
      },
      async ({ params }) => ({
        findings: [...(await threads.testChannel(params.channel)), ...(await threads.channels.status(params.channel))],
      }),
    ),
    route(
      {
        method: "delete",
        path: "/api/channels/:channel",
        summary: "Remove a channel. Its messages stay",
        scope: "agent:admin",
        answer: ok({ name: z.string(), removed: z.boolean() }),
      },
      async ({ params: { channel } }) => {
        const removed = await channels.remove(channel);
        await definitions.retryErrors();
        await threads.reconsider();
        return { ok: true, name: channel, removed };
      },
    ),
  ];
}
