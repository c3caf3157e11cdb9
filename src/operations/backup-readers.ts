import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { sql } from "kysely";
import type { AgentSpec } from "../core/agent.ts";
import { isCorruption } from "../core/errors.ts";
import { EXTENSION_KINDS } from "../core/extensions.ts";
import { isWithin } from "../core/ports/sandbox.ts";
import type { Db } from "../db/database.ts";
import { damageOf } from "../db/sqlite/damage.ts";
import { openFile } from "../db/sqlite/file.ts";
import { DATABASE } from "./layout.ts";

/** A backup migrates nothing, so a spec may be an older release's, which lacks later fields. */
type Spec = Pick<AgentSpec, "name" | "filesystem" | "mounts"> & Partial<AgentSpec>;
type Stored = { serving_json: string };

const SERVING = "select serving_json from definitions where serving_json is not null order by name";

/** The names of the agents whose sandboxes would show `file`. */
export async function agentsThatCanRead(
  file: string,
  { dataDir, hidden, postgres }: { dataDir: string; hidden: string[]; postgres?: Db },
): Promise<string[]> {
  const realFile = realPathOf(file);
  const isIn = (folder: string) => isWithin(realFile, realPathOf(folder));
  if (hidden.some(isIn)) return [];
  const rows = postgres ? (await sql.raw<Stored>(SERVING).execute(postgres)).rows : readFrom(join(dataDir, DATABASE));
  return rows
    .map(({ serving_json }): Spec => JSON.parse(serving_json))
    .filter((spec) => spec.filesystem === "full" || foldersOf(spec).some(isIn))
    .map(({ name }) => name);
}

const foldersOf = (spec: Spec) => [
  // Of the system's folders that every agent sees, this is the one where people keep files of their own.
  "/usr",
  ...(spec.workspace ? [spec.workspace] : []),
  ...spec.mounts.map(({ hostPath }) => hostPath),
  ...EXTENSION_KINDS.flatMap((kind) => spec[kind] ?? []),
];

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

/** Resolves the links in as much of a path as exists. */
const realPathOf = (path: string): string =>
  existsSync(path) ? realpathSync(path) : join(realPathOf(dirname(path)), basename(path));
