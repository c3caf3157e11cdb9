import { createRemoteVault } from "../../../src/vault/remote/vault.ts";
import { openTestDatabase } from "../database.ts";

/** Tandem's client for an empty vault. Both go when its `await using` block ends. */
export async function openRemoteVault(server, token = "write-token") {
  await using owned = new AsyncDisposableStack();
  const { name, url } = owned.use(server);
  const { db } = owned.use(await openTestDatabase());
  const json = { history_json: "{}", health_json: "{}", parents_json: "[]" };
  await db
    .insertInto("remote_vaults")
    .values({ name, url, remote_name: name, defines: 1, ...json })
    .execute();
  const access = async () => ({ base: `${url}/vault/${name}`, token, discard: () => false });
  const resources = owned.move();
  return {
    ...createRemoteVault({ db, name, access }),
    db,
    server,
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}
