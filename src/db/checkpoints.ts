import type { Db } from "./database.ts";
import { ERASED_AT_ONCE } from "./free-space.ts";

/** Erases a thread's stored transcript from `position` on. */
export async function dropCheckpoints(tx: Db, threadId: string, position = 0): Promise<void> {
  const from = (start: number) =>
    tx.deleteFrom("checkpoints").where("thread_id", "=", threadId).where("position", ">=", start);
  // From anywhere but the start, this drops a turn's worth at most.
  if (position === 0) {
    const thread = await tx.selectFrom("threads").select("session_bytes").where("id", "=", threadId).executeTakeFirst();
    for (let start = (thread?.session_bytes ?? 0) - ERASED_AT_ONCE; start > 0; start -= ERASED_AT_ONCE)
      await from(start).execute();
  }
  await from(position).execute();
}
