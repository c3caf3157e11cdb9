import { join } from "node:path";
import { sql } from "kysely";
import type { AgentSpec } from "../core/agent.ts";
import { isCorruption } from "../core/errors.ts";
import type { Config } from "../daemon/config.ts";
import type { Db } from "../db/database.ts";
import { damageOf } from "../db/sqlite/damage.ts";
import { openFile } from "../db/sqlite/file.ts";
import { DATABASE } from "../operations/layout.ts";
import { hiddenPaths, wouldShow } from "../sandbox/visibility.ts";

type Stored = { serving_json: string };

const SERVING = "select serving_json from definitions where serving_json is not null order by name";

/** The names of the agents whose sandboxes would show `file`. A backup migrates nothing, so it reads any schema. */
export async function agentsThatCanRead(file: string, config: Config, postgres?: Db): Promise<string[]> {
  const rows = postgres
    ? (await sql.raw<Stored>(SERVING).execute(postgres)).rows
    : readFrom(join(config.dataDir, DATABASE));
  const hidden = hiddenPaths(config);
  return rows
    .map(({ serving_json }): AgentSpec => JSON.parse(serving_json))
    .filter((spec) => wouldShow(spec, file, hidden))
    .map(({ name }) => name);
}

/** A database that is lost or damaged is the backup's to report. */
function readFrom(file: string): Stored[] {
  if (damageOf(file, { isThorough: false })) return [];
  using database = openFile(file, { readonly: true });
  try {
    return database.prepare<[], Stored>(SERVING).all();
  } catch (error) {
    if (isCorruption(error)) return [];
    throw error;
  }
}
