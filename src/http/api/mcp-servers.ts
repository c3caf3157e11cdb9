import { html } from "hono/html";
import { z } from "zod";
import { TandemError } from "../../core/errors.ts";
import { BegunSignIn, ListedMcpServer, McpTool, SignInOptions } from "../../core/mcp-servers.ts";
import { personOf } from "../../core/principal.ts";
import { CLIENT_PATH, describeClient, ownAddresses, RETURN_PATH } from "../../remote-mcp/client-metadata.ts";
import { baseUrl } from "../base-url.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

/** The remote MCP servers of agents. No route gives a token back. */
export function mcpServerRoutes(services: Uses<"mcpServers" | "publicUrl">): Route[] {
  const { mcpServers } = services;
  const addressesFor = (request: Request) => ownAddresses(baseUrl(request, services), services.publicUrl);
  return [
    route("GET /api/mcp-servers", {
      summary: "List the remote MCP servers of all agents, and how Tandem gets in",
      answer: z.object({
        servers: z.array(ListedMcpServer),
        redirectUri: z.string().describe("To enter in an OAuth app that you make for a server."),
      }),
      handle: async ({ request }) => ({
        servers: await mcpServers.list(),
        redirectUri: addressesFor(request).redirectUri,
      }),
    }),
    route("POST /api/agents/:name/mcp-servers/:server/test", {
      summary: "Connect to a remote MCP server as its agent would, and list its tools",
      answer: z.object({ tools: z.array(McpTool) }),
      handle: async ({ params }) => ({ tools: await mcpServers.test(params.name, params.server) }),
    }),
    route("POST /api/agents/:name/mcp-servers/:server/sign-in", {
      summary: "Begin to sign in to a remote MCP server, for all who use the agent",
      body: SignInOptions,
      answer: BegunSignIn,
      handle: ({ params, body, request, principal }) =>
        mcpServers.beginSignIn(params.name, params.server, body, {
          by: personOf(principal),
          own: addressesFor(request),
        }),
    }),
    route("DELETE /api/agents/:name/mcp-servers/:server/sign-in", {
      summary: "Sign out of a remote MCP server",
      answer: ok({ removed: z.boolean(), revoked: z.boolean().describe("Whether its issuer has ended it too.") }),
      handle: async ({ params }) => ({ ok: true, ...(await mcpServers.signOut(params.name, params.server)) }),
    }),
    route("POST /api/mcp-sign-in", {
      summary: "Finish a sign-in with the address at which a browser that cannot reach the daemon has ended",
      body: z.object({ address: z.string().trim().max(16_384) }),
      answer: ok({ agent: z.string(), name: z.string() }),
      async handle({ body: { address } }) {
        // A browser may show an address without its scheme.
        const answer = new URLSearchParams(/\?([^#]*)/.exec(address)?.[1]);
        if (answer.has("state") && !answer.has("code_challenge"))
          return { ok: true, ...(await mcpServers.finishSignIn(answer)) };
        throw new TandemError(
          "invalid_request",
          "That is not the address of the last page. Sign in first, and then copy all that is in the browser's address bar.",
        );
      },
    }),
    route(`GET ${RETURN_PATH}`, {
      summary: "Finish a sign-in to a remote MCP server. Its issuer sends the browser here",
      scope: "public",
      answer: "text/html",
      async handle({ request }) {
        try {
          const { agent, name } = await mcpServers.finishSignIn(new URL(request.url).searchParams);
          return page(200, "Signed in", `${agent} can now use ${name}. You can close this page.`);
        } catch (error) {
          if (!(error instanceof TandemError)) throw error;
          return page(400, "Not signed in", error.message);
        }
      },
    }),
    route(`GET ${CLIENT_PATH}`, {
      summary: "Say who Tandem is, to an issuer that takes this address as a client ID",
      scope: "public",
      answer: z.looseObject({ client_id: z.string() }),
      async handle({ request }) {
        const own = addressesFor(request);
        if (own.clientUrl) return { client_id: own.clientUrl, ...describeClient(own) };
        throw new TandemError("not_found", "The daemon has no https address. Name one in TANDEM_PUBLIC_URL.");
      },
    }),
  ];
}

/** Not a page of the web app, to which this browser may not be signed in. */
async function page(status: number, title: string, text: string): Promise<Response> {
  const body = await html`<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} &middot; Tandem</title>
<style>
  :root { color-scheme: light dark; background: light-dark(#faf7f0, #171b18); font: 1rem/1.5 system-ui, sans-serif }
  main { max-width: 28rem; margin: 20vh auto; padding: 0 1rem; overflow-wrap: anywhere }
  h1 { font: 500 2rem Georgia, serif }
</style>
<main><h1>${title}</h1><p>${text}</p></main>
</html>`;
  return new Response(body.toString(), {
    status,
    headers: {
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
      "referrer-policy": "no-referrer",
    },
  });
}
