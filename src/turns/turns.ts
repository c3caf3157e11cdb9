import { setTimeout as sleep } from "node:timers/promises";
import type { Placement } from "../cluster/placement.ts";
import type { TurnWork } from "../conversations/rows.ts";
import { loadInbound } from "../conversations/rows.ts";
import type { RunningTurn, TurnOutcome, TurnSummary } from "../core/ports/turn.ts";
import type { Tx } from "../db/database.ts";
import { transact, transactWithRetry } from "../db/database.ts";
import type { Work } from "../queue/lanes.ts";
import { type AttemptsDeps, startAttempt } from "./attempt.ts";
import type { Begin } from "./begin.ts";
import { resetSession } from "./checkpoints.ts";
import type { Attempt } from "./commit.ts";
import type { WarmUp } from "./warm-up.ts";

export interface TurnsDeps extends AttemptsDeps {
  begin: Begin;
  placement: Placement;
  warmUp: WarmUp;
  onTurnEnded(summary: TurnSummary): void;
  /** Gives the lane to the terminal that has asked for it. */
  handOver(work: Work, terminalId: string): Promise<void>;
}

/** The worker of the turn lanes: one transaction to begin, then Claude, then one transaction to commit. */
export function createTurns(deps: TurnsDeps) {
  const { db, lanes, log, outbox, background, begin, committer, placement } = deps;
  const running = new Set<RunningTurn>();
  let isClosing = false;
  const outOfTime = new AbortController();

  async function execute(attempt: Attempt, signal: AbortSignal): Promise<TurnOutcome> {
    const turn = startAttempt(deps, attempt, signal);
    running.add(turn);
    if (isClosing) turn.interrupt();
    const outcome = await turn.outcome;
    running.delete(turn);
    return outcome;
  }

  function commitReset(work: Work, threadId: string, after: number): Promise<void> {
    return transact(db, async (tx) => {
      await lanes.finish(tx, work);
      await resetSession(tx, threadId, after);
      await outbox.deliver(tx, { threadId });
    });
  }

  return {
    async giveUp(tx: Tx, work: Work<TurnWork>): Promise<void> {
      if (!("messageId" in work.payload)) return lanes.setAside(tx, work);
      const inbound = await loadInbound(tx, work.payload.messageId);
      if (inbound.state === "answered") return lanes.finish(tx, work);
      const reason = "Tandem crashed or failed 5 times while working on this message. Its log has the cause.";
      await committer.end(
        tx,
        work,
        inbound,
        inbound.stop ? { state: "stopped", reason: inbound.stop } : { state: "failed", reason },
      );
    },

    async run(work: Work<TurnWork>): Promise<void> {
      const { payload } = work;
      if (!(await placement.takeIn(work))) return;
      if ("warm" in payload) return deps.warmUp.run(work, payload);
      if ("takeOver" in payload) return deps.handOver(work, payload.takeOver);
      if ("backgroundReply" in payload) return background.commitReply(work, payload.backgroundReply);
      if ("resetAfter" in payload) return commitReset(work, payload.threadId, payload.resetAfter);
      const signal = AbortSignal.any([work.lost, outOfTime.signal]);
      const attempt = await transactWithRetry(db, signal, (tx) => begin(tx, work, payload.messageId));
      if (!attempt) return;
      const outcome = await execute(attempt, signal);
      await transactWithRetry(db, signal, async (tx) => {
        await committer.commit(tx, attempt, outcome);
        if (!outcome.failure && attempt.inbound.task !== "compact")
          await placement.noteTurn(tx, attempt.inbound.thread_id);
      });
      const { agent, inbound, startedAt } = attempt;
      const ms = Date.now() - startedAt.getTime();
      const summary: TurnSummary = { agent: agent.name, outcome: outcome.failure?.kind ?? "answered", ms };
      log.info({ ...summary, message: inbound.id }, "turn ended");
      deps.onTurnEnded(summary);
    },

    /** Gives running turns a moment to finish, then interrupts them. They go on at the next start. */
    async close(graceMs: number): Promise<void> {
      isClosing = true;
      await Promise.race([
        Promise.all([...running].map((turn) => turn.outcome)),
        sleep(graceMs, undefined, { ref: false }),
      ]);
      outOfTime.abort();
      for (const turn of running) turn.interrupt();
    },
  };
}
