import { createHash, timingSafeEqual } from "node:crypto";
import { z } from "zod";
import type { Principal } from "../model/principal.ts";
import { agentRoutes } from "./api/agents.ts";
import { approvalRoutes } from "./api/approvals.ts";
import { channelRoutes } from "./api/channels.ts";
import { credentialRoutes } from "./api/credentials.ts";
import { definitionRoutes } from "./api/definitions.ts";
import { jobRoutes } from "./api/jobs.ts";
import { messageRoutes } from "./api/messages.ts";
import { systemRoutes } from "./api/system.ts";
import { threadRoutes } from "./api/threads.ts";
import { tokenRoutes } from "./api/tokens.ts";
import { describeApi } from "./openapi.ts";
import { checkOrigin } from "./origin.ts";
import { type Route, route } from "./route.ts";
import { createRouter, errorResponse } from "./router.ts";
import type { Services } from "./services.ts";
import { vaultRoutes } from "./vault/routes.ts";

/** Every route is also served under this prefix, where a Parachute hub mounts the daemon. */
const PREFIX = "/agent";

const AREAS = [
  ...[systemRoutes, tokenRoutes, credentialRoutes, definitionRoutes, agentRoutes, channelRoutes],
  ...[messageRoutes, threadRoutes, approvalRoutes, jobRoutes, vaultRoutes],
];

/** The whole HTTP API, as a function from request to response. `commandToken` is the one that `tandem` commands use. */
export function createApp(services: Services, commandToken: string): (request: Request) => Promise<Response> {
  const { tokens, log, version, demo, settled } = services;
  const routes: Route[] = [
    ...AREAS.flatMap((area) => area(services)),
    route(
      { method: "get", path: "/openapi.json", summary: "Describe every route", scope: "public", answer: z.unknown() },
      async () => describeApi(routes, version),
    ),
  ];

  async function authenticate({ headers, url }: Request): Promise<Principal | undefined> {
    const bearer = /^Bearer +(\S+)$/i.exec(headers.get("authorization") ?? "")?.[1] ?? headers.get("x-api-key");
    if (bearer) return isSame(bearer, commandToken) ? { scopes: ["agent:admin"] } : tokens.verify(bearer);
    const { pathname, searchParams } = new URL(url);
    const ticket = searchParams.get("ticket");
    return ticket && /\/api\/channels\/[^/]+\/turn-events$/.test(pathname) ? tokens.redeemTicket(ticket) : undefined;
  }

  const mounted = [...routes, ...routes.map((inner) => ({ ...inner, path: PREFIX + inner.path }))];
  const router = createRouter({ routes: mounted, authenticate, log });

  return async (request) => {
    const refusal = checkOrigin(request);
    if (refusal) return errorResponse(refusal);
    // A note that was written before this request applies to it.
    await settled();
    const response = await router.fetch(request);
    response.headers.set("x-content-type-options", "nosniff");
    response.headers.set("cache-control", "no-store");
    if (demo) response.headers.set("x-tandem-demo", "true");
    return response;
  };
}

function isSame(one: string, other: string): boolean {
  const digest = (text: string) => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(one), digest(other));
}
