import { realpath } from "node:fs/promises";
import { TandemError } from "../core/errors.ts";
import { isWithin } from "../core/ports/sandbox.ts";
import { addresseesOf, type Note, type Writer } from "../core/ports/vault.ts";
import type { Db } from "../db/database.ts";
import { listAgents } from "./roster.ts";

// An agent that has a vault's folder in its sandbox writes notes there past all limits, and unsigned.

/** The agents that may have made this write, if it was made to a file from outside. */
export async function possibleWriters(db: Db, vault: string, writer: Writer): Promise<string[]> {
  const folders = db.selectFrom("folder_vaults").select("folder").where("name", "=", vault);
  const { folder } = (writer.isOutside && (await folders.executeTakeFirst())) || {};
  if (folder === undefined) return [];
  const writers: string[] = [];
  for (const { name, workspace, mounts } of await listAgents(db)) {
    const writable = [workspace ?? [], mounts.flatMap(({ mode, hostPath }) => (mode === "rw" ? hostPath : []))].flat();
    const real = await Array.fromAsync(writable, (path) => realpath(path).catch(() => path));
    if (real.some((path) => isWithin(path, folder) || isWithin(folder, path))) writers.push(name);
  }
  return writers;
}

/** Refuses a message or a job by which one agent could instruct another, or answer its own approvals. */
export async function requireNotPlanted(db: Db, vault: string, note: Note, writer: Writer): Promise<void> {
  const addressees = addresseesOf(note.metadata);
  const isCommand = note.content.trimStart().startsWith("/");
  const suspect = (await possibleWriters(db, vault, writer)).find(
    (name) => isCommand || addressees.some((addressee) => addressee !== name),
  );
  if (suspect)
    throw new TandemError(
      "forbidden",
      `The agent ${suspect} can write this folder, so Tandem cannot tell that this note is yours. Edit and save it in the web app.`,
    );
}
