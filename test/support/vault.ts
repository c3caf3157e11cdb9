import { createRouter } from "../../src/http/router.ts";
import { vaultRoutes } from "../../src/http/vault/routes.ts";
import { createVaultCallers } from "../../src/vault/callers.ts";
import { createEmbeddedVault } from "../../src/vault/embedded/vault.ts";
import { createFolderVault } from "../../src/vault/folder/vault.ts";
import { openTestDatabase } from "./database.ts";
import { scratchFolder, writeFiles } from "./scratch.ts";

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

/** A folder vault on these files, by their paths. `root` is its folder. */
export async function openFolderVault(files = {}) {
  const owned = new AsyncDisposableStack();
  const { db } = owned.use(await openTestDatabase());
  const { path: root } = owned.use(scratchFolder());
  writeFiles(root, files);
  await db.insertInto("folder_vaults").values({ name: "work", folder: root, node: "", defines: 1 }).execute();
  function reopen() {
    const opened = createFolderVault({ db, log: { warn() {} } }, "work", root);
    owned.defer(opened.sync.close);
    return opened;
  }
  const vault = reopen();
  await vault.sync.refresh();
  return Object.assign(vault, { db, root, reopen, [Symbol.asyncDispose]: () => owned.disposeAsync() });
}

/** A vault's routes, with the tokens `owner`, `writer`, `reader` and `worker`, which is limited to `#work`. */
export function vaultApi(vault) {
  const faults = [];
  const router = createRouter({
    routes: vaultRoutes({
      vaultCallers: createVaultCallers(vault.db, { require: async () => vault, folders: { caughtUp() {} } }),
    }),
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
