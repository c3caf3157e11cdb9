import { isRefusal, messageOf, TandemError } from "../../core/errors.ts";
import type { Log } from "../../core/log.ts";
import type { NoteChange } from "../../core/ports/vault.ts";
import type { ChangeReader } from "../../core/ports/vaults.ts";

export interface Intake {
  vault: string;
  readers: ChangeReader[];
  log: Log;
  annotate(id: string, metadata: Record<string, unknown>): Promise<void>;
}

/** Hands a change to its readers. A note that cannot be taken in says why, and holds up no other. An outage throws. */
export async function takeIn(change: NoteChange, { vault, readers, log, annotate }: Intake): Promise<void> {
  for (const reader of readers) {
    await reader(change, vault).catch(async (err) => {
      if (!(err instanceof TandemError)) log.error({ err, vault, note: change.id }, "a note could not be taken in");
      else if (!isRefusal(err)) throw err;
      if (!change.note) throw err;
      await annotate(change.id, { status: "error", reason: messageOf(err) });
    });
  }
}
