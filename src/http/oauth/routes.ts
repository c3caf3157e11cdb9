import { z } from "zod";
import { ENDPOINTS } from "../../auth/oauth/resources.ts";
import { baseUrl } from "../base-url.ts";
import { ok, type Route, readBody, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { discoveryRoutes } from "./discovery.ts";
import { Client, ConsentRequest } from "./shapes.ts";

const MAX_BODY_BYTES = 32 * 1024;

/** How an MCP client signs in, and how the owner lets it in and puts it out. */
export function oauthRoutes(services: Uses<"publicUrl" | "hub" | "issuer" | "clients">): Route[] {
  return [
    ...discoveryRoutes(services),
    ...issuerRoutes(services),
    ...consentRoutes(services),
    ...clientRoutes(services),
  ];
}

function issuerRoutes(services: Uses<"issuer" | "publicUrl">): Route[] {
  const endpoints = [
    ["POST", ENDPOINTS.registration, "Register an OAuth client (RFC 7591)"],
    ["GET", ENDPOINTS.authorization, "Begin an authorization, with PKCE and a resource"],
    ["GET", `${ENDPOINTS.authorization}/:id`, "Return to the client with the owner's answer"],
    ["POST", ENDPOINTS.token, "Exchange a code or a refresh token"],
    ["POST", ENDPOINTS.revocation, "Give up a token (RFC 7009)"],
    ["GET", ENDPOINTS.jwks, "Get the issuer's public key"],
  ] as const;
  return endpoints.map(([method, path, summary]) =>
    route(`${method} ${path}`, {
      summary,
      scope: "public",
      answer: "application/json",
      async handle({ request }) {
        const body = (await readBody(request, MAX_BODY_BYTES)).toString();
        const { register, serve } = await services.issuer();
        return (path === ENDPOINTS.registration ? register : serve)(baseUrl(request, services), request, body);
      },
    }),
  );
}

/** These are not under /api, since the request's cookie is sent only below its own address. */
function consentRoutes(services: Uses<"issuer" | "publicUrl">): Route[] {
  const path = "/oauth/consent/:id/request";
  return [
    route("GET /oauth/consent/:id", {
      summary: "Go to the consent page",
      scope: "public",
      answer: "text/plain",
      handle: async ({ params }) =>
        new Response(null, {
          status: 302,
          headers: { location: `../../app/consent/${encodeURIComponent(params.id)}` },
        }),
    }),
    route(`GET ${path}`, {
      summary: "Show what a client asks for",
      answer: ConsentRequest,
      handle: async ({ request }) => (await services.issuer()).describe(baseUrl(request, services), request),
    }),
    route(`POST ${path}`, {
      summary: "Grant some of the scopes that a client asks for, or none to refuse it",
      body: z.object({ scopes: z.array(z.string()) }),
      answer: z.object({ next: z.string() }),
      handle: async ({ request, body }) => ({
        next: await (await services.issuer()).decide(baseUrl(request, services), request, body.scopes),
      }),
    }),
  ];
}

function clientRoutes({ clients }: Uses<"clients">): Route[] {
  return [
    route("GET /api/clients", {
      summary: "List the programs that were let in through OAuth",
      answer: z.object({ clients: z.array(Client) }),
      handle: async () => ({ clients: await clients.list() }),
    }),
    route("DELETE /api/clients/:id", {
      summary: "Revoke a client and its tokens",
      answer: ok({ id: z.string() }),
      async handle({ params: { id } }) {
        await clients.revoke(id);
        return { ok: true, id };
      },
    }),
  ];
}
