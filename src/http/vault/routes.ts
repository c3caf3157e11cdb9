import { TandemError } from "../../core/errors.ts";
import type { Vault, VaultLimits, Writer } from "../../core/ports/vault.ts";
import { type Route, route } from "../route.ts";
import { limitsOf, writerOf } from "./caller.ts";
import { fileRoutes } from "./files.ts";
import { noteRoutes } from "./notes.ts";
import { tagRoutes } from "./tags.ts";

export interface VaultRoutesDeps {
  vault: Vault;
  serveVaultMcp(vault: Vault, limits: VaultLimits, writer: Writer, request: Request): Promise<Response>;
}

/** A vault's REST routes and its MCP endpoint. */
export function vaultRoutes(deps: VaultRoutesDeps): Route[] {
  const { vault } = deps;
  // A ref may hold slashes, so it matches lazily, and `:ref/attachments` is tried before `:ref`.
  const routes = [...fileRoutes(vault), ...noteRoutes(vault), ...tagRoutes(vault), ...mcpRoutes(deps)];
  return routes.map((inner) => ({
    ...inner,
    path: inner.path.replace(/:(ref|tag|path)\b/, "$&{.+?}"),
    async respond(context, principal) {
      const name = context.req.param("vault");
      if (name === vault.name) return inner.respond(context, principal);
      throw new TandemError("unknown_vault", `There is no vault "${name}". Use /vault/${vault.name}.`, { vault: name });
    },
  }));
}

function mcpRoutes({ vault, serveVaultMcp }: VaultRoutesDeps): Route[] {
  const summaries = { POST: "The vault's tools, over MCP", GET: "Tells an MCP client that there is no event stream" };
  return (["POST", "GET"] as const).map((method) =>
    route(`${method} /vault/:vault/mcp`, {
      summary: summaries[method],
      scope: `vault:${vault.name}:read`,
      answer: "application/json",
      handle: ({ principal, request }) =>
        serveVaultMcp(vault, limitsOf(vault, principal), writerOf(principal), request),
    }),
  );
}
