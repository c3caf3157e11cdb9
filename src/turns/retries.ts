import { pendingApprovals } from "../approvals/approvals.ts";
import type { Conclude } from "../conversations/conclude.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import { faultsOf, type Inbound, loadThread, selectInbound, updateTurn } from "../conversations/rows.ts";
import type { TurnFailure, TurnOutcome } from "../core/ports/turn.ts";
import type { Reason } from "../core/reasons.ts";
import type { Tx } from "../db/database.ts";
import type { Lanes, Work } from "../queue/lanes.ts";
import type { Attempt } from "./attempt.ts";
import { type Holds, isKnown, recordHold } from "./holds.ts";
import type { Placement } from "./placement.ts";
import type { Blocked, Preflight, Ready } from "./preflight.ts";
import { type Recovery, recover } from "./recover.ts";

interface RetriesDeps {
  lanes: Lanes;
  messages: MessageStore;
  conclude: Conclude;
  holds: Holds;
  preflight: Preflight;
  placement: Placement;
}

export type Retries = ReturnType<typeof createRetries>;

/** Does what `preflight` or `recover` has decided for a message that cannot be answered now. */
export function createRetries({ lanes, messages, conclude, holds, preflight, placement }: RetriesDeps) {
  async function requeue(tx: Tx, work: Work, inbound: Inbound, reason?: Reason, afterMs = 0): Promise<void> {
    await messages.changeState(tx, inbound, "queue", reason);
    await lanes.defer(tx, work, new Date(Date.now() + afterMs));
  }

  const retry = (tx: Tx, work: Work, inbound: Inbound, reason: Reason, afterMs?: number) =>
    requeue(tx, work, inbound, { ...reason, retry: "here" }, afterMs);

  async function block(tx: Tx, work: Work, inbound: Inbound, blocked: Blocked): Promise<void> {
    if ("reroute" in blocked) return requeue(tx, work, inbound);
    if ("fail" in blocked) return conclude(tx, inbound, { event: "fail", reason: blocked.fail });
    const { hold } = blocked;
    if (!(await placement.passOn(tx, inbound, hold))) return holds.hold(tx, work, inbound, hold);
    await recordHold(tx, hold);
    await requeue(tx, work, inbound, { ...hold.reason, retry: "elsewhere" });
  }

  /** Tries again at once if nothing else is in the way. */
  async function retryIfClear(tx: Tx, work: Work, inbound: Inbound, reason: Reason): Promise<void> {
    const verdict = await preflight(tx, { ...inbound, state: "held" });
    return "agent" in verdict ? retry(tx, work, inbound, reason) : block(tx, work, inbound, verdict);
  }

  /** Has a parked turn go on when its request is answered, or runs out. */
  async function awaitAnswer(tx: Tx, work: Work, inbound: Inbound): Promise<void> {
    const request = await pendingApprovals(tx).where("message_id", "=", inbound.id).executeTakeFirst();
    if (!request) return retry(tx, work, inbound, { code: "interrupted" });
    const { id: requestId, agent, expires_at } = request;
    await requeue(tx, work, inbound, { code: "awaits-answer", agent, requestId }, Date.parse(expires_at) - Date.now());
  }

  async function apply(tx: Tx, attempt: Attempt, inbound: Inbound, recovery: Exclude<Recovery, { action: "fail" }>) {
    const { work, faultScopes, agent } = attempt;
    switch (recovery.action) {
      case "retry":
        return retry(tx, work, inbound, recovery.reason, recovery.afterMs);
      case "await-answer":
        return awaitAnswer(tx, work, inbound);
      case "new-session": {
        const detail = recovery.why;
        if (inbound.task === "compact") return block(tx, work, inbound, { fail: { code: "cannot-compact", detail } });
        await updateTurn(tx, inbound.id).set({ new_session_reason: detail }).execute();
        return requeue(tx, work, inbound, { code: "new-session", detail });
      }
      case "hold": {
        const { on, reason, until } = recovery;
        const hold = { scope: faultScopes[on], reason, until, blocks: true };
        if (!agent.fallbackModel || on === "credential" || on === "sandbox") return block(tx, work, inbound, { hold });
        await recordHold(tx, hold);
        return retryIfClear(tx, work, inbound, reason);
      }
    }
  }

  return { block, retry, retryIfClear, apply };
}

export async function countFault(tx: Tx, inbound: Inbound, { kind }: TurnFailure): Promise<void> {
  const faults = faultsOf(inbound);
  const faults_json = JSON.stringify({ ...faults, [kind]: (faults[kind] ?? 0) + 1 });
  await updateTurn(tx, inbound.id).set({ faults_json }).execute();
}

/** Counts a failure against its message, and gathers what `recover` needs to know. */
export async function chooseRecovery(
  tx: Tx,
  inbound: Inbound,
  failure: TurnFailure,
  attempt: Ready & Pick<TurnOutcome, "usedTools"> & { resumed: boolean },
): Promise<Recovery> {
  const { faultScopes, usedTools } = attempt;
  const faults = faultsOf(inbound)[failure.kind] ?? 0;
  const isOutageKnown =
    ["overloaded", "server-error"].includes(failure.kind) && (await isKnown(tx, faultScopes.outage));
  if (!isOutageKnown) await countFault(tx, inbound, failure);
  const followsRefusal = failure.kind === "refusal" && !usedTools && (await wasPreviousRefused(tx, inbound));
  return recover(failure, { ...attempt, faults, isOutageKnown, followsRefusal });
}

async function wasPreviousRefused(tx: Tx, { thread_id, seq }: Inbound): Promise<boolean> {
  const { recall_after } = await loadThread(tx, thread_id);
  const previous = await selectInbound(tx)
    .where("thread_id", "=", thread_id)
    .where((row) => row.between("seq", recall_after + 1, seq - 1))
    .where("state", "in", ["answered", "failed"])
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirst();
  return previous?.state === "failed" && faultsOf(previous).refusal !== undefined;
}
