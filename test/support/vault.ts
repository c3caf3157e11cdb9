import { createRouter } from "../../src/http/router.ts";
import { vaultRoutes } from "../../src/http/vault/routes.ts";
import { createVaultCallers } from "../../src/vault/callers.ts";
import { createEmbeddedVault } from "../../src/vault/embedded/vault.ts";
import { openTestDatabase } from "./database.ts";

export const OWNER = { kind: "owner" } as const;
export const OTHER = { kind: "other" } as const;
export const SCOUT = { kind: "agent", agent: "scout" } as const;

const PRINCIPALS = new Map([
  ["Bearer owner", { scopes: ["agent:admin"] }],
  ["Bearer writer", { scopes: ["vault:default:write"] }],
  ["Bearer reader", { scopes: ["vault:default:read"] }],
  ["Bearer worker", { scopes: ["vault:default:write"], scopedTags: ["#work"] }],
]);

/** An empty embedded vault that goes when its `await using` block ends. */
export async function openVault(kind?: string) {
  const database = await openTestDatabase(kind);
  return Object.assign(createEmbeddedVault(database), database);
}

/** A vault's routes, with the tokens `owner`, `writer`, `reader` and `worker`, which is limited to `#work`. */
export function vaultApi(vault) {
  const faults = [];
  const router = createRouter({
    routes: vaultRoutes({ vaultCallers: createVaultCallers(vault.db, { require: async () => vault }) }),
    authenticate: async (request) => PRINCIPALS.get(request.headers.get("authorization")),
    log: { info() {}, warn() {}, error: ({ err }) => faults.push(err) },
  });

  /** Takes a line such as "GET /notes". */
  async function call(line, body?, token = "owner") {
    const [method, path] = line.split(" ");
    const response = await router.request(`/vault/default/api${path}`, {
      method,
      headers: { authorization: `Bearer ${token}` },
      body: body instanceof FormData || typeof body === "string" ? body : JSON.stringify(body),
    });
    return { status: response.status, body: await response.json() };
  }

  return { router, faults, call };
}
