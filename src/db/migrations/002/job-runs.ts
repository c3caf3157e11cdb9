import { sql } from "kysely";
import type { Db } from "../../database.ts";

export async function indexJobRuns(db: Db): Promise<void> {
  await sql`create index job_runs on messages (source, sender, seq) where source = 'job'`.execute(db);
}
