import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { TAGS } from "../../core/notes.ts";
import { hasScope } from "../../core/principal.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

/** The trigger with which a vault announces a channel's inbound notes. A hub fills in the two placeholders. */
const TRIGGER_TEMPLATE = {
  name: "channel_inbound_<channel>",
  events: ["created"],
  when: { tags: [TAGS.inbound], has_metadata: ["agent"], missing_metadata: ["channel_inbound_rendered_at"] },
  action: { webhook: "<hub-origin>/agent/api/vault/inbound", send: "json" },
};

/** What a Parachute hub reads to learn how the daemon is set up. */
export function moduleConfigRoutes({ channels }: Uses<"channels">): Route[] {
  const Listed = z.object({ name: slug, transport: z.enum(channels.transports) });
  const config = z.looseObject({ agent: slug.optional() }).optional().describe("Also the fields of its transport.");
  const ChannelsFile = z.object({ channels: z.array(Listed.extend({ config })) });

  return [
    route(
      {
        method: "get",
        path: "/.parachute/config",
        summary: "Get the template of a channel's vault trigger, and with a token the channels",
        scope: "public",
        answer: z.object({ channels: z.array(Listed), triggerTemplate: z.record(z.string(), z.unknown()) }),
      },
      async ({ principal }) => {
        const known = hasScope(principal, "agent:read") ? await channels.list() : [];
        return {
          channels: known
            .filter(({ name }) => name === (principal.channel ?? name))
            .map(({ name, transport }) => ({ name, transport })),
          triggerTemplate: TRIGGER_TEMPLATE,
        };
      },
    ),
    route(
      {
        method: "get",
        path: "/.parachute/config/schema",
        summary: "Get the JSON Schema of a list of channels",
        scope: "public",
        answer: z.record(z.string(), z.unknown()),
      },
      async () => z.toJSONSchema(ChannelsFile, { io: "input" }),
    ),
  ];
}
