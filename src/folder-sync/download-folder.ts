import { join } from "node:path";
import { TandemError } from "../core/errors.ts";
import type { Db } from "../db/database.ts";
import { queueNotice } from "../workspaces/notices.ts";
import { ALL, noticesOf, PARTS } from "./parts.ts";
import { readHeads } from "./store.ts";
import { syncPart } from "./sync-part.ts";

/** Merges all that is stored of a private folder into the one in `agentsRoot`, however large that is, or throws. */
export async function downloadFolder(db: Db, agentsRoot: string, id: string, node = ""): Promise<void> {
  const folder = join(agentsRoot, id);
  const heads = await readHeads(db, id);
  for (const part of ALL.filter((part) => heads.has(part))) {
    const { label } = PARTS[part];
    const synced = await syncPart(db, { ...PARTS[part], id: { folder: id, part }, folder, node, onlyDownload: true });
    for (const notice of noticesOf(label, synced)) queueNotice(folder, notice);
    if (synced.isBehind)
      throw new TandemError(
        "conflict",
        `Something in ${folder} is in the way of the stored files of the agent's ${label}. Move that folder away, and try again.`,
      );
  }
}
