import { z } from "zod";
import { personOf } from "../core/principal.ts";
import { agentRoutes, belongingRoutes } from "./api/agents.ts";
import { alertRoutes } from "./api/alerts.ts";
import { approvalRoutes } from "./api/approvals.ts";
import { changeRoutes } from "./api/changes.ts";
import { channelAccessRoutes } from "./api/channel-access.ts";
import { channelRoutes } from "./api/channels.ts";
import { credentialRoutes } from "./api/credentials.ts";
import { definitionRoutes } from "./api/definitions.ts";
import { jobRoutes } from "./api/jobs.ts";
import { mcpServerRoutes } from "./api/mcp-servers.ts";
import { memoryRoutes } from "./api/memory.ts";
import { messageRoutes } from "./api/messages.ts";
import { nodeRoutes, operationRoutes } from "./api/operations.ts";
import { ownSetupRoutes } from "./api/own-setup.ts";
import { moduleConfigRoutes, parachuteRoutes } from "./api/parachute.ts";
import { peopleRoutes } from "./api/people.ts";
import { previewRoutes } from "./api/previews.ts";
import { searchRoutes } from "./api/search.ts";
import { signInRoutes } from "./api/sign-in.ts";
import { speechRoutes } from "./api/speech.ts";
import { systemRoutes } from "./api/system.ts";
import { threadRoutes } from "./api/threads.ts";
import { tokenRoutes } from "./api/tokens.ts";
import { transferRoutes } from "./api/transfer.ts";
import { agentVaultRoutes } from "./api/vaults.ts";
import { webhookRoutes } from "./api/webhooks.ts";
import { attachedRoutes } from "./attached/routes.ts";
import { createAuthenticate } from "./authenticate.ts";
import { PREFIX } from "./base-url.ts";
import { addChallenge } from "./oauth/discovery.ts";
import { oauthRoutes } from "./oauth/routes.ts";
import { describeApi } from "./openapi.ts";
import { checkOrigin } from "./origin.ts";
import { type Route, route } from "./route.ts";
import { createRouter, errorResponse } from "./router.ts";
import type { Services } from "./services.ts";
import { terminalRoutes } from "./terminal-routes.ts";
import { turnNoteRoutes } from "./vault/history.ts";
import { vaultRoutes } from "./vault/routes.ts";
import { webRoutes } from "./web.ts";

const AREAS = [
  webRoutes,
  signInRoutes,
  systemRoutes,
  operationRoutes,
  nodeRoutes,
  tokenRoutes,
  peopleRoutes,
  oauthRoutes,
  credentialRoutes,
  mcpServerRoutes,
  speechRoutes,
  alertRoutes,
  searchRoutes,
  definitionRoutes,
  agentRoutes,
  belongingRoutes,
  ownSetupRoutes,
  channelRoutes,
  channelAccessRoutes,
  messageRoutes,
  threadRoutes,
  changeRoutes,
  previewRoutes,
  memoryRoutes,
  approvalRoutes,
  attachedRoutes,
  moduleConfigRoutes,
  jobRoutes,
  terminalRoutes,
  agentVaultRoutes,
  webhookRoutes,
  vaultRoutes,
  turnNoteRoutes,
  transferRoutes,
  parachuteRoutes,
];

const HOOK = new RegExp(`^(${PREFIX})?/hooks/[\\w-]+/?$`);
const HEALTH = ["/health", `${PREFIX}/health`];

/** The whole HTTP API, as a function from request to response. */
export function createApp(services: Services): (request: Request) => Promise<Response> {
  const { log, version, demo, caughtUp, revocations } = services;
  const routes: Route[] = [
    ...AREAS.flatMap((area) => area(services)),
    route("GET /openapi.json", {
      summary: "Describe every route",
      scope: "public",
      answer: z.unknown(),
      handle: async () => describeApi(routes, version),
    }),
  ];

  const mounted = [...routes, ...routes.map((inner) => ({ ...inner, path: PREFIX + inner.path }))];
  const router = createRouter({
    routes: mounted,
    authenticate: createAuthenticate(services),
    checkMember: (principal, channel) => services.chatAccess.requireReadable(personOf(principal), channel),
    revocations,
    log,
  });

  return async (request) => {
    // A hook checks a secret of its own, and may be reached through a tunnel that serves nothing else.
    const refusal = !HOOK.test(new URL(request.url).pathname) && checkOrigin(request, services);
    if (refusal) return errorResponse(refusal);
    // A note that was written before this request applies to it. A monitor must get its answer during an import too.
    if (!HEALTH.includes(new URL(request.url).pathname)) await caughtUp();
    const response = await router.fetch(request);
    // And one that this request wrote applies to the next, also if another node gets that.
    if (request.method !== "GET" && request.url.includes("/vault/")) await caughtUp();
    await addChallenge(request, response, services);
    response.headers.set("x-content-type-options", "nosniff");
    if (!response.headers.has("cache-control")) response.headers.set("cache-control", "no-store");
    if (demo) response.headers.set("x-tandem-demo", "true");
    return response;
  };
}
