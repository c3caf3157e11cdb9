import { spentOn } from "../budgets/spend.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { causeOf, type Reason, wordReason } from "../core/reasons.ts";
import type { Settings } from "../core/settings.ts";
import { dollars } from "../core/text.ts";
import type { Db, Tx } from "../db/database.ts";
import { lock } from "../db/scope.ts";
import { readSettings } from "../db/settings.ts";
import type { Cause } from "./enqueue.ts";
import type { Outbox } from "./outbox.ts";
import type { TurnContext } from "./rows.ts";

/** Which cap, if any, one more message would take a chain past. */
function passedCap(next: { hops: number; turns: number; costUsd: number }, settings: Settings): string | undefined {
  if (next.hops > settings.maxChainHops) return `${settings.maxChainHops} hops (maxChainHops)`;
  if (next.turns > settings.maxChainTurns) return `${settings.maxChainTurns} turns (maxChainTurns)`;
  if (next.costUsd >= settings.maxChainUsd) return `${dollars(settings.maxChainUsd)} (maxChainUsd)`;
  return undefined;
}

export type Chains = ReturnType<typeof createChains>;

/** Caps all that one message causes. The counts are stored rows, so a restart resets nothing. */
export function createChains({ outbox }: { outbox: Outbox }) {
  async function tell(tx: Tx, about: TurnContext, reason: Reason): Promise<void> {
    await outbox.notify(
      tx,
      about,
      `cap:${about.origin_id}`,
      about.person === FIRST_OWNER ? wordReason(reason) : causeOf(reason),
    );
  }

  return {
    /** Tells the person, once for each chain. */
    tell,

    /** The place of a further message that `inbound` sets off, or why there is no room for one. */
    async extend(tx: Tx, inbound: TurnContext): Promise<{ cause: Cause } | { refused: string }> {
      const { origin_id: originId, notice_channel: noticeChannel } = inbound;
      await lock(tx, `chain:${originId}`);
      const hops = inbound.hops + 1;
      const next = {
        hops,
        turns: (await turnsCausedBy(tx, originId)) + 1,
        costUsd: await spentOn(tx, { origin_id: originId }),
      };
      const cap = passedCap(next, await readSettings(tx));
      if (!cap) return { cause: { originId, hops, noticeChannel } };
      const reason = { code: "chain-cap", cap } as const;
      await tell(tx, inbound, reason);
      return { refused: wordReason(reason) };
    },
  };
}

async function turnsCausedBy(db: Db, originId: string): Promise<number> {
  const { count } = await db
    .selectFrom("turns")
    .select(({ fn }) => fn.countAll().as("count"))
    .where("origin_id", "=", originId)
    .where("message_id", "!=", originId)
    .executeTakeFirstOrThrow();
  return Number(count);
}
