import type { Db } from "../database.ts";

export async function createWorkTables(_db: Db): Promise<void> {}
