import { z } from "zod";
import { issuerMetadata, type Resource, resourceAt } from "../../auth/oauth/resources.ts";
import { TandemError } from "../../core/errors.ts";
import { baseUrl, PREFIX } from "../base-url.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const RESOURCE_DOCUMENT = "/.well-known/oauth-protected-resource";
const ISSUER_DOCUMENTS = ["/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"];

const ResourceMetadata = z.object({
  resource: z.string(),
  authorization_servers: z.array(z.string()),
  scopes_supported: z.array(z.string()),
  bearer_methods_supported: z.array(z.string()),
});

/**
 * Who signs clients in to a resource, and under which scopes. A hub knows ours only by our name, and its
 * `vault:default` is another vault than the embedded one.
 */
async function signInFor({ channel, scopes }: Resource, { hub }: Uses<"hub">) {
  if (!channel || !(await hub?.signsInClients())) return { scopes };
  return { hub, scopes: scopes.map((scope) => scope.replace("agent:", "tandem:")) };
}

/** Adds the way to sign in to an MCP endpoint's refusal (RFC 6750, RFC 9728). */
export async function addChallenge(
  request: Request,
  { headers, status }: Response,
  services: Uses<"publicUrl" | "hub">,
): Promise<void> {
  const resource = headers.has("www-authenticate") && resourceAt(new URL(request.url).pathname);
  if (!resource) return;
  const error = status === 403 ? "insufficient_scope" : request.headers.has("authorization") && "invalid_token";
  const fields = [
    `resource_metadata="${baseUrl(request, services).replaceAll('"', "")}${RESOURCE_DOCUMENT}${resource.path}"`,
    error && `error="${error}"`,
    status === 403 && `scope="${(await signInFor(resource, services)).scopes.join(" ")}"`,
  ];
  headers.set("www-authenticate", `Bearer ${fields.filter(Boolean).join(", ")}`);
}

/** The documents by which an MCP client finds out how to sign in. */
export function discoveryRoutes(services: Uses<"publicUrl" | "hub">): Route[] {
  /** The RFCs put a prefix after the well-known name, and clients under a proxy put it before. */
  function asked(request: Request, document: string) {
    const [, rest = ""] = new URL(request.url).pathname.split(document);
    const base = baseUrl(request, services);
    const isPrefixed = `${rest}/`.startsWith(`${PREFIX}/`) && !base.endsWith(PREFIX);
    const resource = resourceAt(rest);
    if (resource || ["", PREFIX].includes(rest)) {
      return { base: isPrefixed ? base + PREFIX : base, resource };
    }
    throw noResource();
  }

  return [
    route(`GET ${RESOURCE_DOCUMENT}/*`, {
      scope: "public",
      summary: "Say who issues tokens for the MCP endpoint whose path follows (RFC 9728)",
      answer: ResourceMetadata,
      async handle({ request }) {
        const { base, resource } = asked(request, RESOURCE_DOCUMENT);
        if (!resource) throw noResource();
        const { hub, scopes } = await signInFor(resource, services);
        return {
          resource: base + resource.path,
          authorization_servers: [hub?.origin ?? base],
          scopes_supported: scopes,
          bearer_methods_supported: ["header"],
        };
      },
    }),
    ...ISSUER_DOCUMENTS.map((document) =>
      route(`GET ${document}/*`, {
        scope: "public",
        summary: "Describe the OAuth issuer, or that of the MCP endpoint whose path follows (RFC 8414)",
        answer: z.looseObject({ issuer: z.string() }),
        async handle({ request }) {
          const { base, resource } = asked(request, document);
          return (resource && (await signInFor(resource, services)).hub?.metadata()) ?? issuerMetadata(base);
        },
      }),
    ),
  ];
}

function noResource(): TandemError {
  return new TandemError(
    "not_found",
    "OAuth signs in to /mcp/CHANNEL and /vault/default/mcp. End the path with one of them.",
  );
}
