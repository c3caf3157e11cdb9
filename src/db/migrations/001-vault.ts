import type { Db } from "../database.ts";

export async function createVaultTables(_db: Db): Promise<void> {}
