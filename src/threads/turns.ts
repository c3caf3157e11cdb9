import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type Db, type Tx, transact, transactPatiently } from "../db/database.ts";
import type { Agent } from "../model/agent.ts";
import type { Bus, TurnEvent } from "../model/events.ts";
import type { GatewayServices } from "../model/gateway.ts";
import type { Log } from "../model/log.ts";
import type { RunningTurn, TurnOutcome, TurnRunner, TurnSummary } from "../model/turn.ts";
import type { Lanes, Work } from "../queue/lanes.ts";
import type { Approvals } from "./approvals.ts";
import type { Background } from "./background.ts";
import type { Begin } from "./begin.ts";
import { addEvent, type Journal } from "./journal.ts";
import type { Meter } from "./meter.ts";
import type { Placement } from "./placement.ts";
import { promptOf, SILENCE } from "./prompt.ts";
import { type Inbound, inboundInState, loadThread, selectInbound, type TurnWork, turnLane } from "./rows.ts";
import { resetSession, saveCheckpoint } from "./sessions.ts";
import { type Attempt, SESSION, type Settler } from "./settle.ts";
import type { WarmUp } from "./warm-up.ts";

/** A sandbox can cause any number of events. This many from one attempt go into the timeline; all are shown live. */
const MAX_RECORDED_EVENTS = 500;
const RECORDED: TurnEvent["kind"][] = ["tool", "tool_result", "warning", "refused"];

export interface TurnsDeps {
  db: Db;
  lanes: Lanes;
  bus: Bus;
  log: Log;
  journal: Journal;
  runner: TurnRunner;
  meter: Meter;
  approvals: Approvals;
  background: Background;
  begin: Begin;
  settler: Settler;
  placement: Placement;
  warmUp: WarmUp;
  onTurnEnded(summary: TurnSummary): void;
  /** Gives the lane to the terminal that has asked for it. */
  handOver(work: Work, terminalId: string): Promise<void>;
  /** The gateway's own tools, acting for this agent on this message. */
  toolServers(agent: Agent, inbound: Inbound): GatewayServices["toolServers"];
}

/** The worker of the turn lanes: one transaction to begin, then Claude, then one transaction to commit. */
export function createTurns(deps: TurnsDeps) {
  const { db, lanes, bus, log, journal, runner, meter, approvals, begin, settler, placement } = deps;
  const running = new Set<RunningTurn>();
  let isClosing = false;
  const outOfTime = new AbortController();

  /** For writes that Claude does not wait on. */
  const aside = (write: (tx: Tx) => Promise<void>) =>
    void transact(db, write).catch((err) => log.warn({ err }, "a turn's side record was not stored"));

  function start(attempt: Attempt): RunningTurn {
    const { inbound, agent, request, credentialKind, remoteServers } = attempt;
    let recorded = 0;
    const onEvent = (event: TurnEvent) => {
      journal.announce(inbound, event);
      if (RECORDED.includes(event.kind) && recorded++ < MAX_RECORDED_EVENTS)
        aside((tx) => addEvent(tx, inbound.id, event));
    };
    return runner.run({
      ...request,
      credentialKind,
      threadId: inbound.thread_id,
      messageId: inbound.id,
      gateway: {
        remoteServers,
        toolServers: deps.toolServers(agent, inbound),
        onRefused: (target, reason) => onEvent({ kind: "refused", target, reason }),
        async admit(call, signal) {
          const admission = await meter.admit(inbound, agent, call, signal);
          attempt.wasRefused ||= "refused" in admission;
          return admission;
        },
      },
      onEvent,
      decide: (tool, signal) => approvals.decide(inbound, agent, tool, signal),
      onBackground: (state) => aside((tx) => deps.background.track(tx, inbound, state)),
      onAfterword(afterword) {
        const work: TurnWork = { afterword, after: inbound.id };
        aside((tx) => lanes.add(tx, turnLane(inbound.thread_id), work, { priority: -1 }));
      },
    });
  }

  /** Passes on to a running turn the stop or the steering messages that have been stored for it. */
  async function heed(tx: Tx, turn: RunningTurn, { id, thread_id, task }: Inbound): Promise<void> {
    if (!running.has(turn)) return;
    const current = await inboundInState(tx, thread_id, "running").execute();
    // A message that is no longer among them has been deleted.
    if (!current.some((one) => one.id === id) || current.some(({ stop }) => stop !== null)) return turn.interrupt();
    if (task === "compact") return;
    for (const steer of await inboundInState(tx, thread_id, "queued")
      .where("task", "=", "steer")
      .orderBy("seq")
      .execute()) {
      await journal.setState(tx, steer, "running");
      tx.afterCommit(() => turn.steer(steer.id, promptOf(steer)));
    }
  }

  async function isUndisturbed({ id, thread_id }: Inbound): Promise<boolean> {
    const open = await inboundInState(db, thread_id, "running", "queued")
      .where((row) => row.or({ state: "running", task: "steer" }))
      .execute();
    return open.length === 1 && open.every((one) => one.id === id && one.stop === null);
  }

  async function execute(attempt: Attempt): Promise<TurnOutcome> {
    const turn = start(attempt);
    const look = () => aside((tx) => heed(tx, turn, attempt.inbound));
    const unsubscribe = bus.subscribe("control", attempt.inbound.thread_id, look);
    using _lost = addAbortListener(attempt.work.lost, () => turn.interrupt());
    running.add(turn);
    // A stop or a steer may have come before the subscription. Mostly none has, and it takes no write lock to see that.
    isUndisturbed(attempt.inbound).then((isSo) => isSo || look(), look);
    if (isClosing) turn.interrupt();
    const outcome = await turn.outcome;
    running.delete(turn);
    unsubscribe();
    return outcome;
  }

  async function commitAfterword(work: Work, text: string, after: string): Promise<void> {
    const inbound = await selectInbound(db).where("id", "=", after).executeTakeFirst();
    const thread = inbound && (await loadThread(db, inbound.thread_id));
    const checkpoint =
      thread?.session_id &&
      (await runner.checkpoint(thread.id, { id: thread.session_id, bytes: thread.session_bytes }));
    await transact(db, async (tx) => {
      await lanes.finish(tx, work);
      if (!inbound) return;
      if (checkpoint) await saveCheckpoint(tx, inbound.thread_id, checkpoint);
      if (text.trim() !== SILENCE)
        await journal.post(tx, inbound, { key: `afterword:${work.id}`, text, sender: SESSION });
      await journal.deliver(tx, { threadId: inbound.thread_id });
    });
  }

  function commitReset(work: Work, threadId: string, after: number): Promise<void> {
    return transact(db, async (tx) => {
      await lanes.finish(tx, work);
      await resetSession(tx, threadId, after);
      await journal.deliver(tx, { threadId });
    });
  }

  return {
    async run(work: Work): Promise<void> {
      const payload = work.payload as TurnWork;
      if (!(await placement.takeIn(work))) return;
      if ("warm" in payload) return deps.warmUp.run(work, payload);
      if ("takeOver" in payload) return deps.handOver(work, payload.takeOver);
      if ("afterword" in payload) return commitAfterword(work, payload.afterword, payload.after);
      if ("resetAfter" in payload) return commitReset(work, payload.threadId, payload.resetAfter);
      const patience = AbortSignal.any([work.lost, outOfTime.signal]);
      const attempt = await transactPatiently(db, patience, (tx) => begin(tx, work, payload.messageId));
      if (!attempt) return;
      const outcome = await execute(attempt);
      await transactPatiently(db, patience, async (tx) => {
        await settler.settle(tx, attempt, outcome);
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
