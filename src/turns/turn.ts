import { withChoices } from "../conversations/choices.ts";
import type { Conclude } from "../conversations/conclude.ts";
import { withInstructions } from "../conversations/instructions.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import type { Outbox } from "../conversations/outbox.ts";
import type { Responder, Run } from "../conversations/responder.ts";
import {
  type Inbound,
  inboundInState,
  loadThread,
  reasonOf,
  saveThread,
  threadScope,
  updateTurn,
} from "../conversations/rows.ts";
import { getThread } from "../conversations/threads.ts";
import { type Agent, contextLimitOf } from "../core/agent.ts";
import { KEPT_AFTER_RESET, OPEN_STATES, TANDEM } from "../core/message.ts";
import type { TurnSummary } from "../core/ports/turn.ts";
import { BEHIND, type Reason, wordReason } from "../core/reasons.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Row, Tx } from "../db/database.ts";
import { transactWithRetry } from "../db/scoped-writes.ts";
import { readSettings } from "../db/settings.ts";
import type { Basics, Work } from "../queue/lanes.ts";
import { type Attempt, type AttemptDeps, runAttempt } from "./attempt.ts";
import type { Background } from "./background.ts";
import { resetSession, sessionOf, startAfresh } from "./checkpoints.ts";
import type { Committer } from "./commit.ts";
import type { Placement } from "./placement.ts";
import { awaitYes, followPlan, isPlanning } from "./planning.ts";
import type { Preflight, Ready } from "./preflight.ts";
import { inputFor } from "./prompt.ts";
import { SESSION_LOST } from "./recover.ts";
import type { Retries } from "./retries.ts";
import type { SpareKeeper } from "./warm-up.ts";

interface TurnDeps extends Basics<"db" | "bus" | "log"> {
  messages: MessageStore;
  outbox: Outbox;
  conclude: Conclude;
  credentials: Credentials;
  placement: Placement;
  preflight: Preflight;
  retries: Retries;
  committer: Committer;
  attempts: AttemptDeps;
  background: Background;
  onTurnEnded(summary: TurnSummary): void;
  keepSpare(attempt: Attempt): SpareKeeper | undefined;
  /** Answers `/undo`. */
  undo(work: Work, inbound: Inbound): Promise<void>;
}

/** Answers a message with a turn of Claude: one transaction to begin, then the attempt, then one to commit. */
export function createTurnResponder(deps: TurnDeps): Responder {
  const { db, bus, log, messages, outbox, conclude, credentials, placement, preflight, retries } = deps;

  async function begin(tx: Tx, work: Work, inbound: Inbound): Promise<Run | undefined> {
    const thread = await loadThread(tx, inbound.thread_id);
    await requeueOthers(tx, inbound);
    if (inbound.task === "undo") return () => deps.undo(work, inbound);
    const reply = await answerWithoutClaude(tx, inbound, thread);
    if (reply) return void (await conclude(tx, inbound, { event: "answer", reply, sender: TANDEM }));
    const ready = await preflight(tx, inbound);
    if (!("agent" in ready)) return void (await retries.block(tx, work, inbound, ready));
    const attempt = await prepare(tx, work, inbound, await assignAgent(tx, thread, ready.agent, inbound), ready);
    return (signal) => run(attempt, signal);
  }

  async function run(attempt: Attempt, signal: AbortSignal): Promise<void> {
    const { agent, inbound, startedAt } = attempt;
    using spare = deps.keepSpare(attempt);
    const outcome = await runAttempt(deps.attempts, attempt, signal);
    await transactWithRetry(db, signal, threadScope(inbound.thread_id), async (tx) => {
      await deps.committer.commit(tx, attempt, outcome);
      if (!outcome.failure && inbound.task !== "compact") await placement.noteTurn(tx, inbound.thread_id);
      if (!outcome.failure && attempt.request.isPlanning) await awaitYes(tx, outbox, inbound);
    });
    if (!outcome.failure) spare?.onAnswered();
    const ms = Date.now() - startedAt.getTime();
    const summary: TurnSummary = { agent: agent.name, outcome: outcome.failure?.kind ?? "answered", ms };
    log.info({ ...summary, message: inbound.id }, "turn ended");
    deps.onTurnEnded(summary);
  }

  /** The thread's other messages now wait for this one alone, whatever a crash or an earlier responder left them as. */
  async function requeueOthers(tx: Tx, { id, thread_id }: Inbound): Promise<void> {
    const others = inboundInState(tx, thread_id, "queued", "running")
      .where("id", "!=", id)
      .where((row) =>
        row.or([row("state", "=", "running"), row("reason_json", "is distinct from", JSON.stringify(BEHIND))]),
      );
    for (const other of await others.execute()) await messages.changeState(tx, other, "queue", BEHIND);
  }

  /** A wait for a place is told by `line.ts`, if it comes to one. */
  function whyQueued({ task }: Inbound, hasOthers: boolean): Reason | undefined {
    if (!placement.isServed()) return { code: "no-node" };
    return hasOthers && task !== "steer" ? BEHIND : undefined;
  }

  async function answerWithoutClaude(tx: Tx, inbound: Inbound, thread: Row<"threads">): Promise<string | undefined> {
    if (inbound.task === "compact" && thread.session_bytes === 0) return "There is no session to compact yet.";
    if (inbound.task !== "reset") return followPlan(tx, thread, inbound);
    await deps.background.stop(tx, { id: thread.id });
    await startAfresh(tx, thread.id, inbound.seq);
    return `A new session begins. ${KEPT_AFTER_RESET}`;
  }

  /** Marks the message as running, and gathers what Claude needs for it. */
  async function prepare(tx: Tx, work: Work, found: Inbound, thread: Row<"threads">, ready: Ready): Promise<Attempt> {
    const { agent, fallback, model } = ready;
    const isSessionLost = thread.session_id !== null && thread.session_bytes === 0;
    const progress = {
      // Only a crash leaves the front of a lane running.
      lost_attempt: found.state === "running" ? 1 : found.lost_attempt,
      new_session_reason: isSessionLost ? SESSION_LOST : found.new_session_reason,
    };
    if (progress.lost_attempt !== found.lost_attempt || progress.new_session_reason !== found.new_session_reason)
      await updateTurn(tx, found.id).set(progress).execute();
    const inbound = await messages.changeState(tx, { ...found, ...progress }, "start");

    if (fallback) {
      const text = `${wordReason(fallback.reason)} Meanwhile ${agent.name} goes on with ${model}.`;
      await outbox.notify(tx, inbound, `fallback:${fallback.episode}`, text);
      await messages.record(tx, inbound, { kind: "warning", text });
    }
    if (inbound.commits && inbound.progress_id !== null && inbound.author === "person") {
      const text = `${agent.name} was interrupted, which ended any subagents that were still at work. It goes on, and is told to start them again.`;
      await outbox.notify(tx, inbound, `subagents:${inbound.progress_id}`, text);
    }

    const session = sessionOf(db, thread, { fresh: inbound.new_session_reason !== null });
    const start = { resumed: session.bytes > 0, moved: await placement.hasMoved(tx, thread.id) };
    const { input, told } = await inputFor(tx, inbound, thread, agent, start);
    const request = {
      session,
      input,
      isPlanning: isPlanning(thread, inbound),
      agent: await withInstructions(tx, agent, thread),
      env: await credentials.variablesOf(tx, agent),
      deadlineMs: (await readSettings(tx)).turnTimeoutSeconds * 1000,
    };
    const remoteServers = await credentials.remoteServersOf(tx, agent);
    const hostSecrets = await credentials.hostSecretsOf(tx, agent, thread.id);
    const hasWaited = found.state !== "queued" || found.reason_json !== null;
    const begun = { startedAt: new Date(), callKeys: new Map() };
    return { ...ready, ...begun, work, inbound, request, told, hasWaited, remoteServers, hostSecrets };
  }

  return {
    begin,

    async receive(tx, inbound) {
      // In alphabetical order, "held" comes first.
      const others = inboundInState(tx, inbound.thread_id, ...OPEN_STATES).where("id", "!=", inbound.id);
      const other = await others.clearOrderBy().orderBy("state").limit(1).executeTakeFirst();
      if (other?.state === "held") await messages.changeState(tx, inbound, "hold", reasonOf(other));
      else await messages.changeState(tx, inbound, "queue", whyQueued(inbound, other !== undefined));
      if (inbound.task === "steer") tx.afterCommit(() => bus.publish("control", inbound.thread_id, null));
    },

    async describe(tx, routing, threadId) {
      const agent = routing.agent && (await withChoices(tx, routing.agent, threadId));
      const tokens = (threadId && (await getThread(tx, threadId)).context?.tokens) || 0;
      const limit = contextLimitOf(agent ?? {});
      const [used, most] = [tokens, limit].map((count) => count.toLocaleString("en"));
      return [
        `Agent: ${agent?.name} (${agent?.model ?? "default model"}${agent?.effort ? `, ${agent.effort} effort` : ""})`,
        `Context: ${used} of ${most} tokens (${Math.ceil((100 * tokens) / limit)}%)`,
      ];
    },
  };
}

/** A session is private to the definition that had it, even when another takes over its name or its channel. */
async function assignAgent(tx: Tx, thread: Row<"threads">, agent: Agent, inbound: Inbound): Promise<Row<"threads">> {
  if (thread.definition_id === agent.definitionId && thread.agent === agent.name) return thread;
  if (thread.definition_id !== agent.definitionId) await resetSession(tx, thread.id, inbound.seq - 1);
  return saveThread(tx, thread.id, { agent: agent.name, definition_id: agent.definitionId });
}
