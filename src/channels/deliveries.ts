import { z } from "zod";
import { findBySource } from "../conversations/rows.ts";
import { MessageState } from "../core/message.ts";
import { describeReason } from "../core/reasons.ts";
import { oneLine } from "../core/text.ts";
import type { Db, Tx } from "../db/database.ts";
import { lock } from "../db/scope.ts";

import { channelState, saveChannelState, sourceOf } from "./state.ts";

/** Of each of the two lists. Anyone can cause a refusal, so those must not push out what was taken. */
const MOST_KEPT = 50;

export const Delivery = z.object({
  at: z.string(),
  summary: z.string().describe("What it was. Its sender has chosen these words."),
  outcome: z.enum(["taken", "repeat", "refused"]),
  reason: z.string().optional().describe("Why it was refused, or why its message is in its state."),
  message: z.object({ id: z.string(), threadId: z.string(), state: MessageState }).optional(),
});
export type Delivery = z.infer<typeof Delivery>;

type Noted = Omit<Delivery, "message"> & { sourceId?: string; workId?: number };

/** Adds to what a channel has lately been delivered. Work that is done again is noted once. */
export async function noteDelivery(tx: Tx, channel: string, delivery: Noted): Promise<void> {
  const key = `deliveries:${delivery.outcome === "refused" ? "refused" : "taken"}`;

  await lock(tx, `state-of:${channel}`);
  const earlier = (await channelState(tx, channel).get<Noted[]>(key)) ?? [];
  if (earlier.some(({ workId, at }) => workId && workId === delivery.workId && at === delivery.at)) return;
  const noted = { ...delivery, summary: oneLine(delivery.summary, 200) };
  await saveChannelState(tx, channel, { [key]: [noted, ...earlier].slice(0, MOST_KEPT) });
}

export const noteRefusal = (tx: Tx, channel: string, summary: string, reason: string) =>
  noteDelivery(tx, channel, { at: new Date().toISOString(), summary, outcome: "refused", reason });

/** The newest first, each with what has become of its message. */
export async function listDeliveries(db: Db, channel: string): Promise<Delivery[]> {
  const noted = [...(await channelState(db, channel).list<Noted[]>("deliveries:")).values()].flat();
  noted.sort((one, other) => other.at.localeCompare(one.at));
  return Array.fromAsync(noted, async ({ sourceId, workId: _, ...delivery }) => {
    const row = sourceId ? await findBySource(db, { source: sourceOf(channel), source_id: sourceId }) : undefined;
    if (!row?.state) return delivery;
    const message = { id: row.id, threadId: row.thread_id, state: row.state };
    return { ...delivery, message, reason: describeReason(row.reason_json).reason };
  });
}
