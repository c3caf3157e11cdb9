import { serveTools } from "../../mcp/server.ts";
import { vaultTools } from "../../mcp/vault-tools.ts";
import { type VaultCallers, writerOf } from "../../vault/callers.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { fileRoutes } from "./files.ts";
import { historyRoutes } from "./history.ts";
import { linkRoutes } from "./links.ts";
import { looseFileRoutes } from "./loose-files.ts";
import { noteRoutes } from "./notes.ts";
import type { VaultFor } from "./shapes.ts";
import { tagRoutes } from "./tags.ts";

/** Each vault's REST routes and its MCP endpoint. Their scopes are described for `default`, and hold for the vault in the path. */
export function vaultRoutes({ vaultCallers, transfer }: Uses<"vaultCallers" | "transfer">): Route[] {
  const vaultFor: VaultFor = async ({ vault }, principal) => (await vaultCallers.open(vault, principal)).limited;
  // A ref may hold slashes, so it matches lazily, and `:ref/attachments` is tried before `:ref`.
  const routes = [
    ...historyRoutes(vaultCallers),
    ...fileRoutes(vaultFor),
    ...looseFileRoutes({ transfer }),
    ...linkRoutes(vaultFor),
    ...noteRoutes(vaultFor, vaultCallers),
    ...tagRoutes(vaultFor),
    ...mcpRoutes(vaultCallers),
  ];
  return routes.map((inner) => ({
    ...inner,
    memberScope: inner.scope.startsWith("vault:") ? inner.scope : undefined,
    path: inner.path.replace(/:(ref|tag|path)\b/, "$&{.+?}"),
    async respond(context, principal) {
      const response = await inner.respond(context, principal);
      // A note that this request wrote applies to the next.
      if (inner.method !== "GET") await vaultCallers.caughtUp(context.req.param("vault") ?? "");
      return response;
    },
  }));
}

function mcpRoutes(callers: VaultCallers): Route[] {
  const summaries = { POST: "The vault's tools, over MCP", GET: "Tells an MCP client that there is no event stream" };
  return (["POST", "GET"] as const).map((method) =>
    route(`${method} /vault/:vault/mcp`, {
      summary: summaries[method],
      scope: "vault:default:read",
      answer: "application/json",
      async handle({ params, principal, request }) {
        const { vault, limits } = await callers.open(params.vault, principal);
        const tools = vaultTools(vault, limits, () => writerOf(principal));
        return serveTools({ name: `vault-${vault.name}`, tools }, request);
      },
    }),
  );
}
