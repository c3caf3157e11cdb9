import type { MessageStore } from "../conversations/message-store.ts";
import { hasFaults, type Inbound, openRunsOf, priorityOf, reasonOf } from "../conversations/rows.ts";
import type { Tx } from "../db/database.ts";
import type { Lanes, Work } from "../queue/lanes.ts";

/** The end of the other run wakes this one at once. This recheck is in case that wake-up is lost. */
const RECHECK_MS = 30_000;

/** Puts a job's run off while another is under way, as it can be when each has a thread of its own. Says whether it did. */
export async function awaitEarlierRun(
  tx: Tx,
  { lanes, messages }: { lanes: Lanes; messages: MessageStore },
  work: Work,
  inbound: Inbound,
): Promise<boolean> {
  const hasBegun = (run: Inbound) => run.state === "running" || hasFaults(run);
  if (inbound.author !== "schedule" || hasBegun(inbound)) return false;
  const earlier = (await openRunsOf(tx, inbound.sender)).find(hasBegun);
  if (!earlier) return false;
  if (reasonOf(inbound)?.code !== "behind-run")
    await messages.changeState(tx, inbound, "queue", { code: "behind-run", messageId: earlier.id });
  await lanes.defer(tx, work, new Date(Date.now() + RECHECK_MS), priorityOf(inbound));
  return true;
}
