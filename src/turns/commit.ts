import { isOfferable, NOT_OUR_SESSION, type Offers } from "../attached/offers.ts";
import type { Placement } from "../cluster/placement.ts";
import type { Chains } from "../conversations/chains.ts";
import type { Conclude, Ending } from "../conversations/conclude.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { addToSaid, latestReplyTo, type Replies, saidIn } from "../conversations/replies.ts";
import {
  type Inbound,
  inboundInState,
  loadInbound,
  loadThread,
  turnLane,
  updateThread,
  updateTurn,
} from "../conversations/rows.ts";
import { markExchangeUnseen, markSeen, markUnseen } from "../conversations/unseen.ts";
import { contextLimitOf } from "../core/agent.ts";
import { wholeText } from "../core/answer.ts";
import { TANDEM } from "../core/message.ts";
import {
  type Answer,
  blamesContent,
  type Checkpoint,
  endsProcess,
  type TurnFailure,
  type TurnOutcome,
  type TurnProgress,
  type TurnRequest,
} from "../core/ports/turn.ts";
import type { Tx } from "../db/database.ts";
import type { Row } from "../db/tables/work.ts";
import type { Lanes, Work } from "../queue/lanes.ts";
import { saveCheckpoint } from "./checkpoints.ts";
import { chooseRecovery, countFault } from "./faults.ts";
import type { Hold, Holds } from "./holds.ts";
import type { Blocked, Preflight, Ready } from "./preflight.ts";
import { rollSummary } from "./prompt.ts";
import { leavesSoundTranscript, type Recovery } from "./recover.ts";

const NOTHING_TO_SAY = "The agent had nothing to say.";

/** One try at answering a message. */
export interface Attempt extends Ready {
  work: Work;
  inbound: Inbound;
  startedAt: Date;
  request: Pick<TurnRequest, "agent" | "env" | "session" | "input" | "deadlineMs">;
  remoteServers: TurnRequest["gateway"]["remoteServers"];
  /** The other messages of the chat that Claude has been told of. */
  told: Row<"messages">[];
  /** Set when the gateway turns down a model call, which the CLI then reports as an error of the API. */
  wasDeniedByGateway?: boolean;
}

export interface CommitDeps {
  lanes: Lanes;
  outbox: Outbox;
  replies: Replies;
  holds: Holds;
  chains: Chains;
  preflight: Preflight;
  offers: Offers;
  conclude: Conclude;
  placement: Placement;
}

export type Committer = ReturnType<typeof createCommitter>;

/** Commits how an attempt went: the reply, the checkpoint, the deliveries and the lane, all or nothing. */
export function createCommitter(deps: CommitDeps) {
  const { lanes, outbox, replies, holds, chains, preflight, offers, conclude, placement } = deps;

  async function end(tx: Tx, work: Work, inbound: Inbound, ending: Ending): Promise<void> {
    await lanes.finish(tx, work);
    await setThreadStatus(tx, inbound, ending.state === "failed" ? "error" : "ok");
    await conclude(tx, inbound, ending);
  }

  async function setThreadStatus(tx: Tx, { thread_id }: Inbound, status: "ok" | "error"): Promise<void> {
    await updateThread(tx, thread_id).set({ status }).execute();
    await outbox.deliver(tx, { threadId: thread_id });
  }

  async function holdOrPassOn(tx: Tx, work: Work, inbound: Inbound, hold: Hold): Promise<void> {
    if (!(await placement.passOn(tx, inbound, hold))) return holds.place(tx, work, inbound, hold);
    await holds.note(tx, hold);
    await outbox.setState(tx, inbound, "queued", `${hold.reason} It will be tried on another node.`);
    await lanes.defer(tx, work, new Date());
  }

  async function block(tx: Tx, work: Work, inbound: Inbound, blocked: Blocked): Promise<void> {
    if ("hold" in blocked) return holdOrPassOn(tx, work, inbound, blocked.hold);
    if ("forSession" in blocked) {
      if (isOfferable(inbound)) return offers.park(tx, work, inbound);
      return end(tx, work, inbound, { state: "answered", reply: NOT_OUR_SESSION, sender: TANDEM });
    }
    if ("impossible" in blocked) return end(tx, work, inbound, { state: "failed", reason: blocked.impossible });
    await chains.tell(tx, inbound, blocked.capped);
    await end(tx, work, inbound, { state: "failed", reason: blocked.capped, alreadyTold: true });
  }

  /** Only now does a new session replace the old, so a message that is itself at fault costs the thread nothing. */
  async function keepSession(tx: Tx, attempt: Attempt, checkpoint: Checkpoint, tokens?: number): Promise<void> {
    const { inbound, agent, told } = attempt;
    const context = tokens === undefined ? undefined : { tokens, limit: contextLimitOf(agent) };
    await saveCheckpoint(tx, inbound.thread_id, checkpoint, context);
    if (told.length > 0) await markSeen(tx, await loadThread(tx, inbound.thread_id), told);
    if (inbound.rollover === null) return;
    const notice = `This thread has a new session, because ${inbound.rollover}. The agent was given a recap of the latest messages.`;
    await outbox.notify(tx, inbound, `rollover:${checkpoint.sessionId}`, notice);
  }

  /** The stored session now has this message, so a further attempt only nudges Claude to go on. */
  async function markBegun(tx: Tx, messageId: string): Promise<Inbound> {
    const inbound = await loadInbound(tx, messageId);
    const progress = { begun: inbound.begun + 1, cut: 0, rollover: null };
    await updateTurn(tx, messageId).set(progress).execute();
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

  async function endingOf(
    tx: Tx,
    inbound: Inbound,
    { parts, joined, reportedIn }: Answer,
    agent: string,
  ): Promise<Ending> {
    if (joined) return { state: "answered", reason: `It steered message ${joined}.` };
    if (inbound.task === "compact")
      return { state: "answered", reply: wholeText(parts) || "The session has been compacted.", sender: TANDEM };
    const message = await replies.post(tx, inbound, parts);
    await countTurn(tx, inbound, message?.text ?? "");
    if (reportedIn) {
      await outbox.record(tx, inbound, { kind: "reported_in", id: reportedIn });
      const reason = `The rest of its answer is in the reply to message ${reportedIn}.`;
      const posted = await latestReplyTo(tx, reportedIn);
      return { state: "answered", reason, ...(posted && { posted }) };
    }
    if (message) return { state: "answered", posted: message };
    if (inbound.author === "person")
      await outbox.notify(tx, inbound, `nothing:${inbound.id}`, `${agent} has finished, and wrote no answer.`, true);
    return { state: "answered", reason: NOTHING_TO_SAY };
  }

  async function commitComplete(tx: Tx, { inbound: own, agent }: Attempt, answer: Answer): Promise<void> {
    const inbound = await loadInbound(tx, answer.messageId);
    const ending = await endingOf(tx, inbound, answer, agent.name);
    // The attempt's own work ends with the attempt, which may go on for the messages that have joined it.
    if (inbound.id !== own.id) await lanes.cancel(tx, turnLane(inbound.thread_id), inbound.id);
    await conclude(tx, inbound, ending);
  }

  /** Commits answers whose session has been kept. The words of an unfinished one wait for the rest. */
  async function commitAnswers(tx: Tx, attempt: Attempt, answers: Answer[]): Promise<void> {
    // An answer that points to another message's reply needs that to be there.
    for (const answer of answers.toSorted((one, other) => Number(!!one.reportedIn) - Number(!!other.reportedIn))) {
      if (answer.isComplete) await commitComplete(tx, attempt, answer);
      else await addToSaid(tx, await markBegun(tx, answer.messageId), answer.parts);
    }
  }

  /** The attempt's own message has been answered. Any failure is that of a message which joined it. */
  async function commitAnswered(tx: Tx, attempt: Attempt, outcome: TurnOutcome): Promise<void> {
    const { answers, failure, checkpoint, contextTokens } = outcome;
    await lanes.finish(tx, attempt.work);
    await setThreadStatus(tx, attempt.inbound, "ok");
    if (!failure || leavesSoundTranscript(failure)) {
      await keepSession(tx, attempt, checkpoint ?? lostSession(attempt), contextTokens);
      await commitAnswers(tx, attempt, answers);
      return failure ? undefined : holds.lift(tx, attempt);
    }
    // The transcript has to be dropped, so the next turn is told of the exchanges that go with it.
    const complete = answers.filter(({ isComplete }) => isComplete);
    const thread = await loadThread(tx, attempt.inbound.thread_id);
    await commitAnswers(tx, attempt, complete);
    for (const { messageId } of complete) await markExchangeUnseen(tx, messageId, thread);
  }

  async function commitFailure(tx: Tx, attempt: Attempt, failure: TurnFailure, outcome: TurnOutcome): Promise<void> {
    const { work, wasDeniedByGateway } = attempt;
    const { answers, checkpoint, usedTools, endedOn = attempt.inbound.id } = outcome;
    const { id, stop } = await loadInbound(tx, attempt.inbound.id);
    const isFinal = stop !== null || failure.kind === "deadline" || failure.kind === "endless";
    // An attempt that called no tool did nothing worth keeping, so the next one gets the message itself, not a nudge.
    const isKept =
      (usedTools || isFinal) && (wasDeniedByGateway || leavesSoundTranscript(failure)) && checkpoint?.bytes.length;
    if (isKept) await keepSession(tx, attempt, checkpoint, outcome.contextTokens);
    else if (usedTools) await updateTurn(tx, id).set({ cut: 1 }).execute();
    // Any other failure waits for the subagents to finish before it ends the attempt.
    if (!endsProcess(failure) && failure.kind !== "crashed")
      await updateTurn(tx, id).set({ progress_id: null }).execute();
    await commitAnswers(tx, attempt, isKept ? answers : answers.filter(({ isComplete }) => isComplete));

    const inbound = await loadInbound(tx, id);
    // A further attempt says these words again. If there is none, they are all that there is.
    const rolledBack = (!isKept && answers.find(({ messageId }) => messageId === id)?.parts) || [];
    async function giveUp(ending: Ending): Promise<void> {
      await countTurn(tx, inbound, `(${ending.state})`);
      const thread = await loadThread(tx, inbound.thread_id);
      // A post that Claude was told of may be the cause, and would then fail each later message too.
      if (blamesContent(failure) && failure.kind !== "filtered") await markSeen(tx, thread, attempt.told);
      if (!blamesContent(failure) && ending.state === "failed" && !inbound.begun) await markUnseen(tx, id, thread);
      await end(tx, work, await addToSaid(tx, inbound, rolledBack), ending);
    }

    if (stop !== null) return giveUp({ state: "stopped", reason: stop });
    if (wasDeniedByGateway && !isFinal) {
      await setThreadStatus(tx, inbound, "error");
      return retryIfClear(tx, attempt, inbound, "A limit has been lifted.");
    }
    if (endedOn !== id && blamesContent(failure)) {
      await countFault(tx, await loadInbound(tx, endedOn), failure);
      return retry(tx, work, inbound, "A later message has cut its turn short.");
    }
    const resumed = attempt.request.session.bytes > 0;
    const recovery = await chooseRecovery(tx, inbound, failure, { ...attempt, usedTools, resumed });
    if (recovery.action === "fail")
      return giveUp({ state: "failed", reason: recovery.reason, wouldFailAgain: blamesContent(failure) });
    await apply(tx, attempt, inbound, recovery);
  }

  async function retry(tx: Tx, work: Work, inbound: Inbound, reason: string, afterMs = 0): Promise<void> {
    await outbox.setState(tx, inbound, "queued", `${reason} It will be tried again.`);
    await lanes.defer(tx, work, new Date(Date.now() + afterMs));
  }

  /** Tries again at once if the preflight check lets the message through, and otherwise does what the preflight check says. */
  async function retryIfClear(tx: Tx, { work }: Attempt, inbound: Inbound, reason: string): Promise<void> {
    const verdict = await preflight(tx, { ...inbound, state: "held" });
    return "agent" in verdict ? retry(tx, work, inbound, reason) : block(tx, work, inbound, verdict);
  }

  async function apply(tx: Tx, attempt: Attempt, inbound: Inbound, recovery: Exclude<Recovery, { action: "fail" }>) {
    const { work, faultScopes, agent } = attempt;
    switch (recovery.action) {
      case "retry":
        return retry(tx, work, inbound, recovery.reason, recovery.afterMs);
      case "new-session":
        if (inbound.task === "compact")
          return end(tx, work, inbound, {
            state: "failed",
            reason: `The session cannot be compacted: ${recovery.why}.`,
          });
        await updateTurn(tx, inbound.id).set({ rollover: recovery.why }).execute();
        await outbox.setState(tx, inbound, "queued", `It will be tried in a new session, because ${recovery.why}.`);
        return lanes.defer(tx, work, new Date());
      case "hold": {
        const { on, reason, until } = recovery;
        const hold = { scope: faultScopes[on], reason, until, blocks: true };
        await setThreadStatus(tx, inbound, "error");
        if (!agent.fallbackModel || on === "credential" || on === "sandbox")
          return holdOrPassOn(tx, work, inbound, hold);
        await holds.note(tx, hold);
        return retryIfClear(tx, attempt, inbound, reason);
      }
    }
  }

  /** A checkpoint with no bytes at all is how a thread knows that its session is lost. */
  const lostSession = ({ request }: Attempt) => ({ sessionId: request.session.id, offset: 0, bytes: Buffer.alloc(0) });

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

    /**
     * Claude waits for its subagents. A person gets what it has said so far, and anyone else all of it at the end.
     * Gives the ids of the messages whose words have gone out.
     */
    async commitSoFar(tx: Tx, attempt: Attempt, progressId: string, progress: TurnProgress) {
      const { answers, checkpoint, contextTokens } = progress;
      await lanes.confirm(tx, attempt.work);
      // This runs again if the database's answer to the commit is lost.
      if ((await loadInbound(tx, attempt.inbound.id)).progress_id === progressId) return [];
      await updateTurn(tx, attempt.inbound.id).set({ progress_id: progressId }).execute();
      await keepSession(tx, attempt, checkpoint ?? lostSession(attempt), contextTokens);
      await commitAnswers(tx, attempt, answers);
      const open = await inboundInState(tx, attempt.inbound.thread_id, "running")
        .where("said_json", "is not", null)
        .execute();
      const persons = open.filter((one) => one.author === "person" && saidIn(one).at(-1)?.isLast);
      for (const inbound of persons) await replies.post(tx, inbound, [], "interim");
      return persons.map(({ id }) => id);
    },

    async commit(tx: Tx, attempt: Attempt, outcome: TurnOutcome): Promise<void> {
      const { work, inbound } = attempt;
      const { answers, failure } = outcome;
      await lanes.confirm(tx, work);
      const isOwnComplete = answers.some(({ messageId, isComplete }) => messageId === inbound.id && isComplete);
      const isOwnFailed = failure && !isOwnComplete && (await loadInbound(tx, inbound.id)).state === "running";
      await (isOwnFailed ? commitFailure(tx, attempt, failure, outcome) : commitAnswered(tx, attempt, outcome));
      // A message that was added to the turn and not answered gets a turn of its own.
      for (const added of await inboundInState(tx, inbound.thread_id, "running").execute())
        await outbox.setState(tx, added, "queued");
    },
  };
}
