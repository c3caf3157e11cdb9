import type { Conclude, Ending } from "../conversations/conclude.ts";
import { isOpen, next } from "../conversations/message-state.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { addToSaid, latestReplyTo, type Replies, saidIn } from "../conversations/replies.ts";
import { type Inbound, inboundInState, loadInbound, loadThread, updateTurn } from "../conversations/rows.ts";
import { countTurn } from "../conversations/threads.ts";
import { markExchangeUnseen, markSeen, markUnseen } from "../conversations/unseen.ts";
import { contextLimitOf } from "../core/agent.ts";
import { TANDEM, wholeText } from "../core/message.ts";
import {
  type Answer,
  blamesContent,
  type Checkpoint,
  endsProcess,
  type TurnFailure,
  type TurnOutcome,
  type TurnProgress,
} from "../core/ports/turn.ts";
import type { Reason } from "../core/reasons.ts";
import type { Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Attempt } from "./attempt.ts";
import { saveCheckpoint } from "./checkpoints.ts";
import type { Holds } from "./holds.ts";
import { leavesSoundTranscript } from "./recover.ts";
import { chooseRecovery, countFault, type Retries } from "./retries.ts";

interface CommitDeps {
  lanes: Lanes;
  messages: MessageStore;
  outbox: Outbox;
  replies: Replies;
  conclude: Conclude;
  holds: Holds;
  retries: Retries;
}

export type Committer = ReturnType<typeof createCommitter>;

/** Commits how an attempt went: the reply, the checkpoint, the deliveries and the lane, all or nothing. */
export function createCommitter({ lanes, messages, outbox, replies, conclude, holds, retries }: CommitDeps) {
  /** Only now does a new session replace the old, so a message that is itself at fault costs the thread nothing. */
  async function keepSession(tx: Tx, attempt: Attempt, checkpoint: Checkpoint, tokens?: number): Promise<void> {
    const { inbound, agent, told } = attempt;
    const context = tokens === undefined ? undefined : { tokens, limit: contextLimitOf(agent) };
    await saveCheckpoint(tx, inbound.thread_id, checkpoint, context);
    if (told.length > 0) await markSeen(tx, await loadThread(tx, inbound.thread_id), told);
    if (inbound.new_session_reason === null) return;
    const notice = `This thread has a new session, because ${inbound.new_session_reason}. The agent was given a recap of the latest messages.`;
    await outbox.notify(tx, inbound, `rollover:${checkpoint.sessionId}`, notice);
  }

  /** Records that the stored session has this message and its calls so far. A further attempt only nudges Claude to go on. */
  async function recordProgress(tx: Tx, { callKeys }: Attempt, inbound: Inbound): Promise<Inbound> {
    const call_keys_json = JSON.stringify(callKeys.get(inbound.id)?.succeeded() ?? []);
    const progress = { commits: inbound.commits + 1, call_keys_json, lost_attempt: 0, new_session_reason: null };
    await updateTurn(tx, inbound.id).set(progress).execute();
    return { ...inbound, ...progress };
  }

  async function endingOf(
    tx: Tx,
    inbound: Inbound,
    { parts, joined, reportedIn }: Answer,
    agent: string,
  ): Promise<Ending> {
    if (joined) return { event: "answer", reason: { code: "steered", messageId: joined } };
    if (inbound.task === "compact")
      return { event: "answer", reply: wholeText(parts) || "The session has been compacted.", sender: TANDEM };
    const message = await replies.post(tx, inbound, parts);
    await countTurn(tx, inbound, message?.text ?? "");
    if (reportedIn) {
      await messages.record(tx, inbound, { kind: "reported_in", id: reportedIn });
      const posted = await latestReplyTo(tx, reportedIn);
      return { event: "answer", posted, reason: { code: "reported-in", messageId: reportedIn } };
    }
    if (message) return { event: "answer", posted: message };
    if (inbound.author === "person")
      await outbox.notify(tx, inbound, `nothing:${inbound.id}`, `${agent} has finished, and wrote no answer.`, true);
    return { event: "answer", reason: { code: "nothing-to-say" } };
  }

  async function commitOne(tx: Tx, attempt: Attempt, answer: Answer): Promise<void> {
    const { inbound: own, agent } = attempt;
    const inbound = await loadInbound(tx, answer.messageId);
    if (!isOpen(inbound)) return commitUnwanted(tx, inbound, answer);
    if (!answer.isComplete) return void (await addToSaid(tx, await recordProgress(tx, attempt, inbound), answer.parts));
    const ending = await endingOf(tx, inbound, answer, agent.name);
    await conclude(tx, inbound, ending, { keepsWork: inbound.id === own.id });
  }

  /** A message has ended while Claude had it, as when a `/steer` is cancelled too late. */
  async function commitUnwanted(tx: Tx, inbound: Inbound, { parts, isComplete }: Answer): Promise<void> {
    await replies.post(tx, inbound, parts, "background");
    if (isComplete && inbound.state === "stopped")
      await outbox.notify(
        tx,
        inbound,
        `late:${inbound.id}`,
        "The agent had already read the message that was cancelled.",
      );
  }

  /** Commits answers whose session has been kept. The words of an unfinished one wait for the rest. */
  async function commitAnswers(tx: Tx, attempt: Attempt, answers: Answer[]): Promise<void> {
    // An answer that points to another message's reply needs that to be there.
    for (const answer of answers.toSorted((one, other) => Number(!!one.reportedIn) - Number(!!other.reportedIn)))
      await commitOne(tx, attempt, answer);
  }

  /** The attempt's own message has been answered. Any failure is that of a message which joined it. */
  async function commitSuccess(tx: Tx, attempt: Attempt, outcome: TurnOutcome): Promise<void> {
    const { answers, failure, checkpoint, contextTokens } = outcome;
    await lanes.finish(tx, attempt.work);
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
    const isFinal = stop !== null || ["deadline", "endless", "cap"].includes(failure.kind);
    // An attempt that called no tool did nothing worth keeping, so the next one gets the message itself, not a nudge.
    const isKept =
      (usedTools || isFinal) && (wasDeniedByGateway || leavesSoundTranscript(failure)) && checkpoint?.bytes.length;
    if (isKept) await keepSession(tx, attempt, checkpoint, outcome.contextTokens);
    else if (usedTools) await updateTurn(tx, id).set({ lost_attempt: 1 }).execute();
    // Any other failure waits for the subagents to finish before it ends the attempt.
    if (!endsProcess(failure) && failure.kind !== "crashed")
      await updateTurn(tx, id).set({ progress_id: null }).execute();
    await commitAnswers(tx, attempt, isKept ? answers : answers.filter(({ isComplete }) => isComplete));

    const inbound = await loadInbound(tx, id);
    // A further attempt says these words again. If there is none, they are all that there is.
    const rolledBack = (!isKept && answers.find(({ messageId }) => messageId === id)?.parts) || [];
    async function giveUp(event: "stop" | "fail", reason: Reason): Promise<void> {
      await countTurn(tx, inbound, `(${next(inbound.state, event)})`);
      const thread = await loadThread(tx, inbound.thread_id);
      // A post that Claude was told of may be the cause, and would then fail each later message too.
      if (blamesContent(failure) && failure.kind !== "filtered") await markSeen(tx, thread, attempt.told);
      if (!blamesContent(failure) && event === "fail" && !inbound.commits) await markUnseen(tx, id, thread);
      await conclude(tx, await addToSaid(tx, inbound, rolledBack), { event, reason });
    }

    if (stop !== null) return giveUp("stop", { code: stop });
    if (wasDeniedByGateway && !isFinal) return retries.retryIfClear(tx, work, inbound, { code: "limit-lifted" });
    if (endedOn !== id && blamesContent(failure)) {
      await countFault(tx, await loadInbound(tx, endedOn), failure);
      return retries.retry(tx, work, inbound, { code: "cut-short" });
    }
    const resumed = attempt.request.session.bytes > 0;
    const recovery = await chooseRecovery(tx, inbound, failure, { ...attempt, usedTools, resumed });
    await (recovery.action === "fail"
      ? giveUp("fail", recovery.reason)
      : retries.apply(tx, attempt, inbound, recovery));
  }

  /** An empty checkpoint, which marks the thread's session as lost. */
  const lostSession = ({ request }: Attempt) => ({ sessionId: request.session.id, offset: 0, bytes: Buffer.alloc(0) });

  return {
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
      // Without a failure, finishing the work comes first, and confirms it too.
      if (failure) await lanes.confirm(tx, work);
      const isOwnComplete = answers.some(({ messageId, isComplete }) => messageId === inbound.id && isComplete);
      const isOwnFailed = failure && !isOwnComplete && (await loadInbound(tx, inbound.id)).state === "running";
      await (isOwnFailed ? commitFailure(tx, attempt, failure, outcome) : commitSuccess(tx, attempt, outcome));
      if (!failure && !attempt.mayHaveAdded) return;
      // A message that was added to the turn and not answered gets a turn of its own, unless it is to stop.
      for (const added of await inboundInState(tx, inbound.thread_id, "running").execute()) {
        if (added.stop) await conclude(tx, added, { event: "stop", reason: { code: added.stop } });
        else await messages.changeState(tx, added, "queue");
      }
    },
  };
}
