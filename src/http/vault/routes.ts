import { TandemError } from "../../core/errors.ts";
import type { Vault } from "../../core/ports/vault.ts";
import { serveTools } from "../../mcp/server.ts";
import { vaultTools } from "../../mcp/vault-tools.ts";
import type { PeopleAdmin } from "../../membership/admin.ts";
import { type Route, route } from "../route.ts";
import { limitsOf, writerOf } from "./caller.ts";
import { fileRoutes } from "./files.ts";
import { noteRoutes } from "./notes.ts";
import { tagRoutes } from "./tags.ts";

/** A vault's REST routes and its MCP endpoint. */
export function vaultRoutes({ vault, people }: { vault: Vault; people: Pick<PeopleAdmin, "sharedTagsOf"> }): Route[] {
  // A ref may hold slashes, so it matches lazily, and `:ref/attachments` is tried before `:ref`.
  const routes = [...fileRoutes(vault), ...noteRoutes(vault), ...tagRoutes(vault), ...mcpRoutes(vault)];
  return routes.map((inner) => ({
    ...inner,
    memberScope: inner.scope,
    path: inner.path.replace(/:(ref|tag|path)\b/, "$&{.+?}"),
    async respond(context, principal) {
      const name = context.req.param("vault");
      if (name === vault.name)
        return inner.respond(context, {
          ...principal,
          sharedTags: principal.person ? await people.sharedTagsOf(principal.person) : [],
        });
      throw new TandemError("unknown_vault", `There is no vault "${name}". Use /vault/${vault.name}.`, { vault: name });
    },
  }));
}

function mcpRoutes(vault: Vault): Route[] {
  const summaries = { POST: "The vault's tools, over MCP", GET: "Tells an MCP client that there is no event stream" };
  return (["POST", "GET"] as const).map((method) =>
    route(`${method} /vault/:vault/mcp`, {
      summary: summaries[method],
      scope: `vault:${vault.name}:read`,
      answer: "application/json",
      handle({ principal, request }) {
        const tools = vaultTools(vault, limitsOf(vault, principal), () => writerOf(principal));
        return serveTools({ name: `vault-${vault.name}`, tools }, request);
      },
    }),
  );
}
