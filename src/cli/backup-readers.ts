import { join } from "node:path";
import { sql } from "kysely";
import type { AgentSpec } from "../core/agent.ts";
import { isCorruption, TandemError } from "../core/errors.ts";
import type { Config } from "../daemon/config.ts";
import { damageOf } from "../db/sqlite/damage.ts";
import { openFile } from "../db/sqlite/file.ts";
import { BACKUPS, DATABASE } from "../operations/layout.ts";
import { hiddenPaths, wouldShow } from "../sandbox/visibility.ts";

type Stored = { serving_json: string };

const SERVING = "select serving_json from definitions where serving_json is not null order by name";

/** Refuses to put people's notes and messages where an agent can read them. If forced, it names those agents. */
export async function checkReaders(file: string, config: Config, { force = false }): Promise<string[]> {
  // This migrates nothing, and so reads any schema.
  const rows = config.databaseUrl ? await readCluster(config.databaseUrl) : readFile(join(config.dataDir, DATABASE));
  const hidden = hiddenPaths(config);
  const readers = rows
    .map(({ serving_json }): AgentSpec => JSON.parse(serving_json))
    .filter((spec) => wouldShow(spec, file, hidden));
  const names = readers.map(({ name }) => name);
  if (names.length === 0 || force) return names;
  const backups = join(config.dataDir, BACKUPS);
  const fix = readers.some(({ filesystem }) => filesystem === "full")
    ? `One with \`filesystem: full\` reads nearly everywhere. Use ${backups}, which you can replace with a link to another disk.`
    : `Name a place out of their reach, such as ${backups}.`;
  throw new TandemError(
    "forbidden",
    `Nothing was written, since these agents could read private notes and messages in ${file}: ${names.join(", ")}. ${fix} To let them read it, add --force.`,
  );
}

async function readCluster(url: string): Promise<Stored[]> {
  const { connectPostgres } = await import("../db/postgres/open.ts");
  await using postgres = await connectPostgres(url, "Check TANDEM_DATABASE_URL.");
  return (await sql.raw<Stored>(SERVING).execute(postgres)).rows;
}

/** Gives no agents if the database is lost or damaged. A backup then fails, and says so. */
function readFile(file: string): Stored[] {
  if (damageOf(file, { isThorough: false })) return [];
  using database = openFile(file, { readonly: true });
  try {
    return database.prepare<[], Stored>(SERVING).all();
  } catch (error) {
    if (isCorruption(error)) return [];
    throw error;
  }
}
