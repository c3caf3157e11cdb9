import { ignoring } from "../../core/errors.ts";
import type { Uses } from "../services.ts";

/** Ends what was let in to a channel that the owner has removed, or it would be let in to the next one of that name. */
export async function revokeChannelAccess(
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
