import type { Tx } from "../db/database.ts";
import { TANDEM } from "../model/message.ts";
import type { Answer, Checkpoint, TurnFailure, TurnOutcome, TurnRequest } from "../model/turn.ts";
import type { Lanes, Work } from "../queue/lanes.ts";
import { isOfferable, NOT_OUR_SESSION, type Offers } from "./attached/offers.ts";
import type { Chains } from "./chain.ts";
import type { Conclude, Ending } from "./conclude.ts";
import type { Clearance, Gate, Obstacle } from "./gate.ts";
import type { Hold, Holds } from "./holds.ts";
import type { Journal } from "./journal.ts";
import type { Placement } from "./placement.ts";
import { rollSummary, SILENCE } from "./prompt.ts";
import { leavesSoundTranscript, type Recovery, recover } from "./recover.ts";
import { type Inbound, inboundInState, loadInbound, loadThread, turnLane, updateThread, updateTurn } from "./rows.ts";
import { saveCheckpoint } from "./sessions.ts";

/** The sender of an agent's replies. */
export const SESSION = "session";

/** One try at answering a message. */
export interface Attempt extends Clearance {
  work: Work;
  inbound: Inbound;
  startedAt: Date;
  request: Pick<TurnRequest, "agent" | "env" | "session" | "input" | "deadlineMs">;
  remoteServers: TurnRequest["gateway"]["remoteServers"];
  /** Set when the gateway turns down a model call, which the CLI then reports as an error of the API. */
  wasRefused?: boolean;
}

export interface SettleDeps {
  lanes: Lanes;
  journal: Journal;
  holds: Holds;
  chains: Chains;
  gate: Gate;
  offers: Offers;
  conclude: Conclude;
  placement: Placement;
}

export type Settler = ReturnType<typeof createSettler>;

/** Commits how an attempt went: the reply, the checkpoint, the deliveries and the lane, all or nothing. */
export function createSettler({ lanes, journal, holds, chains, gate, offers, conclude, placement }: SettleDeps) {
  async function end(tx: Tx, work: Work, inbound: Inbound, ending: Ending): Promise<void> {
    await lanes.finish(tx, work);
    await setThreadStatus(tx, inbound, ending.state === "failed" ? "error" : "ok");
    await conclude(tx, inbound, ending);
  }

  async function setThreadStatus(tx: Tx, { thread_id }: Inbound, status: "ok" | "error"): Promise<void> {
    await updateThread(tx, thread_id).set({ status }).execute();
    await journal.deliver(tx, { threadId: thread_id });
  }

  async function holdOrPassOn(tx: Tx, work: Work, inbound: Inbound, hold: Hold): Promise<void> {
    if (!(await placement.passOn(tx, inbound, hold))) return holds.place(tx, work, inbound, hold);
    await holds.note(tx, hold);
    await journal.setState(tx, inbound, "queued", `${hold.reason} It will be tried on another node.`);
    await lanes.defer(tx, work, new Date());
  }

  async function block(tx: Tx, work: Work, inbound: Inbound, obstacle: Obstacle): Promise<void> {
    if ("hold" in obstacle) return holdOrPassOn(tx, work, inbound, obstacle.hold);
    if ("forSession" in obstacle) {
      if (isOfferable(inbound)) return offers.park(tx, work, inbound);
      return end(tx, work, inbound, { state: "answered", reply: NOT_OUR_SESSION, sender: TANDEM });
    }
    if ("impossible" in obstacle) return end(tx, work, inbound, { state: "failed", reason: obstacle.impossible });
    await chains.tell(tx, inbound, obstacle.capped);
    await end(tx, work, inbound, { state: "failed", reason: obstacle.capped, alreadyTold: true });
  }

  /** Only now does a new session replace the old, so a message that is itself at fault costs the thread nothing. */
  async function keep(tx: Tx, inbound: Inbound, checkpoint: Checkpoint): Promise<Inbound> {
    await saveCheckpoint(tx, inbound.thread_id, checkpoint);
    if (inbound.rollover !== null) {
      const notice = `This thread has a new session, because ${inbound.rollover}. The agent was given a recap of the latest messages.`;
      await journal.notify(tx, inbound, `rollover:${checkpoint.sessionId}`, notice);
    }
    const progress = { begun: 1, cut: 0, rollover: null };
    await updateTurn(tx, inbound.id).set(progress).execute();
    return { ...inbound, ...progress };
  }

  async function countTurn(tx: Tx, inbound: Inbound, reply: string): Promise<void> {
    const { summary, turn_count } = await loadThread(tx, inbound.thread_id);
    await updateThread(tx, inbound.thread_id)
      .set({
        turn_count: turn_count + 1,
        last_turn_at: new Date().toISOString(),
        summary: rollSummary(summary, inbound, reply),
      })
      .execute();
  }

  /** The first message of an answer gets the reply. Any others steered it. */
  async function commitAnswer(tx: Tx, { work, inbound: own }: Attempt, { text, messageIds }: Answer): Promise<void> {
    const ids = messageIds.toSorted((one, other) => Number(other === own.id) - Number(one === own.id));
    for (const id of ids) {
      const inbound = await loadInbound(tx, id);
      const ending: Ending =
        id === ids[0] ? endingOf(inbound, text) : { state: "answered", reason: `It steered message ${ids[0]}.` };
      if (id === ids[0] && inbound.task !== "compact") await countTurn(tx, inbound, "reply" in ending ? text : "");
      if (id === own.id) {
        await end(tx, work, inbound, ending);
      } else {
        await lanes.cancel(tx, turnLane(inbound.thread_id), id);
        await conclude(tx, inbound, ending);
      }
    }
  }

  async function commitFailure(tx: Tx, attempt: Attempt, failure: TurnFailure, outcome: TurnOutcome): Promise<void> {
    const { work, request, credentialName, wasRefused } = attempt;
    let inbound = await loadInbound(tx, attempt.inbound.id);
    const isOver = inbound.stop !== null || failure.kind === "deadline";
    // An attempt that called no tool did nothing worth keeping, so the next one gets the message itself, not a nudge.
    if (
      (outcome.usedTools || isOver) &&
      (wasRefused || leavesSoundTranscript(failure)) &&
      outcome.checkpoint?.bytes.length
    ) {
      inbound = await keep(tx, inbound, outcome.checkpoint);
    } else if (outcome.usedTools) {
      await updateTurn(tx, inbound.id).set({ cut: 1 }).execute();
    }

    if (inbound.stop !== null) {
      await countTurn(tx, inbound, "(stopped)");
      return end(tx, work, inbound, { state: "stopped", reason: inbound.stop });
    }
    if (wasRefused && !isOver) {
      await setThreadStatus(tx, inbound, "error");
      const obstacle = await gate(tx, inbound);
      if (!("agent" in obstacle)) return block(tx, work, inbound, obstacle);
      return apply(tx, attempt, inbound, { action: "retry", afterMs: 0, reason: "A limit has been lifted." });
    }
    const recovery = recover(failure, { faults: inbound.faults, resumed: request.session.bytes > 0, credentialName });
    await apply(tx, attempt, inbound, recovery);
  }

  async function apply(tx: Tx, { work, faultScopes }: Attempt, inbound: Inbound, recovery: Recovery): Promise<void> {
    switch (recovery.action) {
      case "retry":
        if (recovery.afterMs > 0)
          await updateTurn(tx, inbound.id)
            .set({ faults: inbound.faults + 1 })
            .execute();
        await journal.setState(tx, inbound, "queued", `${recovery.reason} It will be tried again.`);
        return lanes.defer(tx, work, new Date(Date.now() + recovery.afterMs));
      case "new-session":
        if (inbound.task === "compact") {
          return end(tx, work, inbound, {
            state: "failed",
            reason: `The session cannot be compacted: ${recovery.why}.`,
          });
        }
        await updateTurn(tx, inbound.id).set({ rollover: recovery.why }).execute();
        await journal.setState(tx, inbound, "queued", `It will be tried in a new session, because ${recovery.why}.`);
        return lanes.defer(tx, work, new Date());
      case "hold": {
        const scope = faultScopes[recovery.on];
        await setThreadStatus(tx, inbound, "error");
        return holdOrPassOn(tx, work, inbound, { scope, reason: recovery.reason, until: recovery.until, blocks: true });
      }
      case "fail":
        await countTurn(tx, inbound, "(failed)");
        return end(tx, work, inbound, { state: "failed", reason: recovery.reason });
    }
  }

  return {
    end,
    block,

    /** An attached session ends a message, wherever in its lane that is. */
    async endOffered(tx: Tx, inbound: Inbound, ending: Ending): Promise<void> {
      await lanes.cancel(tx, turnLane(inbound.thread_id), inbound.id);
      await countTurn(tx, inbound, "reply" in ending ? ending.reply : "");
      await setThreadStatus(tx, inbound, "ok");
      await conclude(tx, inbound, ending);
    },

    async settle(tx: Tx, attempt: Attempt, outcome: TurnOutcome): Promise<void> {
      const { work, inbound, request, scopes, startedAt } = attempt;
      await lanes.confirm(tx, work);
      if (outcome.failure) {
        await commitFailure(tx, attempt, outcome.failure, outcome);
      } else {
        // No bytes at all is how a thread knows that its session is lost.
        await keep(
          tx,
          inbound,
          outcome.checkpoint ?? { sessionId: request.session.id, offset: 0, bytes: Buffer.alloc(0) },
        );
        for (const answer of outcome.answers) await commitAnswer(tx, attempt, answer);
        await holds.lift(tx, scopes, startedAt);
      }
      // A steering message that the turn did not answer gets a turn of its own.
      for (const steer of await inboundInState(tx, inbound.thread_id, "running").execute())
        await journal.setState(tx, steer, "queued");
    },
  };
}

function endingOf({ task, author }: Inbound, text: string): Ending {
  if (task === "compact")
    return { state: "answered", reply: text || "The session has been compacted.", sender: TANDEM };
  if (text.trim() === "" || (text.trim() === SILENCE && author !== "person"))
    return { state: "answered", reason: "The agent had nothing to say." };
  return { state: "answered", reply: text, sender: SESSION };
}
