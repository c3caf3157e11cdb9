import { z } from "zod";
import { hasCode, messageOf } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import type { Hub } from "../core/ports/hub.ts";
import { callHub } from "./hub-client.ts";
import { createMinter } from "./minter.ts";

/** Checks the hub by using it. Tandem runs without it, so nothing here is a failure. */
export async function examineHub(hub: Hub): Promise<Finding> {
  const warning = (detail: string): Finding => ({ check: "hub", status: "warn", detail });
  if (hub.problem) return warning(hub.problem);
  try {
    const { issuer } = await callHub(hub, "/.well-known/oauth-authorization-server", z.object({ issuer: z.string() }));
    if (!hub.origins.includes(issuer)) {
      return warning(`The hub calls itself ${issuer}, so its tokens are refused. Set PARACHUTE_HUB_ORIGIN to that.`);
    }
    await createMinter(hub).token({ scope: "tandem:read", lifetime: 60 });
    return { check: "hub", status: "ok", detail: `The hub at ${hub.origin} answers, and mints tokens.` };
  } catch (error) {
    const rest = hasCode(error, "hub_unavailable") ? " Local tokens and the embedded vault work without it." : "";
    return warning(messageOf(error) + rest);
  }
}
