import { setTimeout as sleep } from "node:timers/promises";
import { routeChannel } from "../agents/routing.ts";
import type { Conclude } from "../conversations/conclude.ts";
import { isOpen } from "../conversations/message-state.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import type { ResponderFor } from "../conversations/responder.ts";
import { type Inbound, loadInbound, priorityOf, type TurnWork, threadScope, turnLane } from "../conversations/rows.ts";
import type { Tx } from "../db/database.ts";
import { transactWithRetry } from "../db/scoped-writes.ts";
import { type Basics, type Work, workerOf } from "../queue/lanes.ts";
import { awaitEarlierRun } from "./job-runs.ts";
import type { TurnLine } from "./line.ts";
import type { Placement } from "./placement.ts";

/** A message that takes the daemon down with it this often ends as a failure, so that the rest can go on. */
const MAX_ATTEMPTS = 5;
/** A voice note's words wake its message at once. This recheck is in case that wake-up is lost. */
const RECHECK_MS = 30_000;

interface TurnWorkerDeps extends Basics<"db" | "lanes"> {
  messages: MessageStore;
  conclude: Conclude;
  responderFor: ResponderFor;
  placement: Placement;
  /** Whether the person or group that a message is for may still use its agent there. It must run in no transaction. */
  isAllowed(messageId: string): Promise<boolean>;
  /** How many turns may run at once. */
  maxTurns: number;
  line: TurnLine;
  /** Does the work that is no message, and is in the lane because it must not happen beside a turn. */
  runOther(work: Work, payload: Exclude<TurnWork, { messageId: string }>): Promise<void>;
}

/** The worker of the threads' lanes. It hands each message to whoever answers its channel. */
export function createTurnWorker(deps: TurnWorkerDeps) {
  const { db, lanes, conclude, responderFor, placement, isAllowed, maxTurns, line, runOther } = deps;
  const running = new Set<Promise<void>>();
  const outOfTime = new AbortController();

  /** Gives the message, unless it has ended or is to stop. A crash can leave either at the front of its lane. */
  async function stillToAnswer(tx: Tx, work: Work, messageId: string): Promise<Inbound | undefined> {
    await lanes.confirm(tx, work);
    const inbound = await loadInbound(tx, messageId);
    line.noteTurn(inbound);
    if (!isOpen(inbound)) return void (await lanes.finish(tx, work));
    if (inbound.stop) return void (await conclude(tx, inbound, { event: "stop", reason: { code: inbound.stop } }));
    return inbound;
  }

  async function answer(work: Work, messageId: string): Promise<void> {
    const signal = AbortSignal.any([work.lost, outOfTime.signal]);
    const mayRun = await isAllowed(messageId);
    const run = await transactWithRetry(db, signal, threadScope(work.owner), async (tx) => {
      const inbound = await stillToAnswer(tx, work, messageId);
      if (inbound && !mayRun)
        return void (await conclude(tx, inbound, { event: "stop", reason: { code: "access-ended" } }));
      if (!inbound) return undefined;
      if (inbound.awaits_words)
        return void (await lanes.defer(tx, work, new Date(Date.now() + RECHECK_MS), priorityOf(inbound)));
      const routing = await routeChannel(tx, inbound.channel);
      if (routing?.agent?.backend === "programmatic" && (await awaitEarlierRun(tx, deps, work, inbound)))
        return undefined;
      return responderFor(routing).begin(tx, work, inbound);
    });
    await run?.(signal);
  }

  const worker = workerOf(turnLane, {
    concurrency: maxTurns,
    line,
    maxAttempts: MAX_ATTEMPTS,
    async run(work) {
      const { payload } = work;
      if (!(await placement.runsHere(work))) return;
      if (!("messageId" in payload)) return runOther(work, payload);
      const answering = answer(work, payload.messageId);
      running.add(answering);
      await answering.finally(() => running.delete(answering));
    },
    async giveUp(tx, work) {
      if (!("messageId" in work.payload)) return lanes.setAside(tx, work);
      const inbound = await stillToAnswer(tx, work, work.payload.messageId);
      if (!inbound) return;
      await conclude(tx, inbound, { event: "fail", reason: { code: "tandem-failed", attempts: MAX_ATTEMPTS } });
    },
  });

  return {
    worker,

    /** Gives running turns a moment to finish, then interrupts them. They go on at the next start. */
    async close(graceMs: number): Promise<void> {
      await Promise.race([Promise.allSettled(running), sleep(graceMs, undefined, { ref: false })]);
      outOfTime.abort();
    },
  };
}
