import { TandemError } from "../../model/errors.ts";
import { textField } from "../../model/notes.ts";
import { noteKey } from "../../model/vaults.ts";
import type { Move } from "./move.ts";
import type { OldVault } from "./vaults.ts";

/** A job that was read before its agent or channel had come was refused. Saving its note has it read again. */
export async function wakeJobs(move: Move, { name, notes }: OldVault): Promise<void> {
  for (const { id, metadata } of notes?.jobs ?? []) {
    const isRunning = async () => (await move.jobs.list()).some(({ noteId }) => noteId === noteKey(name, id));
    await move.bring({
      what: `job ${textField(metadata, "jobId") ?? id} in ${name}`,
      exists: false,
      prepare: () => (textField(metadata, "enabled") === "false" ? "It stays paused." : "Its note goes on running it."),
      async write() {
        if (await isRunning()) return;
        const vault = move.vaults.get(name);
        await vault.update(id, { metadata: { importedAt: new Date().toISOString() }, force: true }, { kind: "other" });
        await move.vaults.settled(name);
        if (await isRunning()) return;
        throw new TandemError("invalid_schedule", `It is refused, and its note's "reason" says why. Mend it there.`);
      },
    });
  }
}
