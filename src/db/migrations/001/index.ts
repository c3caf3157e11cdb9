import type { Db } from "../../database.ts";
import { createAttachedTables } from "./attached.ts";
import { createChannelTables } from "./channels.ts";
import { createClusterTables } from "./cluster.ts";
import { createOAuthTables } from "./oauth.ts";
import { createRemoteVaultTables } from "./remote-vaults.ts";
import { createVaultTables } from "./vault.ts";
import { createWorkTables } from "./work.ts";

export async function createTables(db: Db): Promise<void> {
  await createVaultTables(db);
  await createWorkTables(db);
  await createRemoteVaultTables(db);
  await createChannelTables(db);
  await createAttachedTables(db);
  await createClusterTables(db);
  await createOAuthTables(db);
}
