import { addAbortListener } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { type Db, type Tx, transact, transactPatiently } from "../db/database.ts";
import type { Agent } from "../model/agent.ts";
import type { Bus, TurnEvent } from "../model/events.ts";
import type { GatewayServices } from "../model/gateway.ts";
import type { Log } from "../model/log.ts";
import type { RunningTurn, TurnProgress, TurnRunner } from "../model/turn.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Approvals } from "./approvals.ts";
import type { Background } from "./background.ts";
import { hasFaults } from "./faults.ts";
import type { Gate } from "./gate.ts";
import { addEvent, type Journal } from "./journal.ts";
import { createLiveAnswer, type LiveAnswer } from "./live.ts";
import type { Meter } from "./meter.ts";
import { inputFor } from "./prompt.ts";
import { saidIn } from "./replies.ts";
import { type Inbound, inboundInState, loadThread, priorityOf, type TurnWork, turnLane } from "./rows.ts";
import type { Attempt, Settler } from "./settle.ts";

/** A sandbox can cause any number of events. This many from one attempt go into the timeline; all are shown live. */
const MAX_RECORDED_EVENTS = 500;
const RECORDED: TurnEvent["kind"][] = ["tool", "tool_result", "warning", "refused"];

export interface AttemptsDeps {
  db: Db;
  lanes: Lanes;
  bus: Bus;
  log: Log;
  journal: Journal;
  runner: TurnRunner;
  meter: Meter;
  gate: Gate;
  approvals: Approvals;
  background: Background;
  settler: Settler;
  /** The gateway's own tools, acting for this agent on this message. */
  toolServers(agent: Agent, inbound: Inbound): GatewayServices["toolServers"];
}

/** Has Claude make an attempt: announces what it does, and passes on stops and further messages while it runs. */
export function startAttempt(deps: AttemptsDeps, attempt: Attempt, patience: AbortSignal): RunningTurn {
  const { db, lanes, bus, log, journal, runner, meter, gate, approvals, background, settler } = deps;
  const { inbound, agent, request, credentialKind, remoteServers } = attempt;
  const live = new Map<string | undefined, LiveAnswer>();
  const listening = new DisposableStack();
  let recorded = 0;
  /** Whether Claude only waits for subagents, and so is free to answer the person meanwhile. */
  let isFree = false;
  /** The message whose person is asked about tool calls: the one that Claude is answering. */
  let asking = inbound;

  /** For writes that Claude does not wait on. */
  const aside = (write: (tx: Tx) => Promise<void>) =>
    void transact(db, write).catch((err) => log.warn({ err }, "a turn's side record was not stored"));

  const show = (message: Inbound) => live.set(message.id, createLiveAnswer(journal, message, saidIn(message)));

  function onEvent(event: TurnEvent, messageId?: string): void {
    const answer = live.get(messageId);
    if (answer) answer.tell(event);
    else journal.announce(inbound, event);
    if (event.kind === "init") [isFree, asking] = [false, answer?.about ?? inbound];
    if (RECORDED.includes(event.kind) && recorded++ < MAX_RECORDED_EVENTS)
      aside((tx) => addEvent(tx, answer?.about.id ?? inbound.id, event));
  }

  async function onWaiting(progress: TurnProgress): Promise<void> {
    [isFree, asking] = [true, inbound];
    const counts = progress.answers.map(({ messageId }) => live.get(messageId)?.closeTurn() ?? 0);
    const posted = await transactPatiently(db, patience, (tx) => settler.settleSoFar(tx, attempt, progress));
    for (const [at, { messageId, isComplete }] of progress.answers.entries()) {
      if (isComplete) live.delete(messageId);
      else if (posted.includes(messageId)) live.get(messageId)?.drop(counts[at] ?? 0);
    }
    look();
  }

  async function add(tx: Tx, message: Inbound): Promise<void> {
    const thread = await loadThread(tx, message.thread_id);
    const { input, told } = await inputFor(tx, message, thread, agent, {
      resumed: true,
      moved: false,
      told: attempt.told,
    });
    await journal.setState(tx, message, "running");
    tx.afterCommit(() => {
      attempt.told.push(...told);
      isFree = false;
      show(message);
      turn.add(message.id, input);
    });
  }

  /** The process acts as it was started, and in the chat of its own message. Anything else waits for a turn of its own. */
  async function mayJoin(tx: Tx, next: Inbound): Promise<boolean> {
    const isChat = ({ author, task, answer_channel, callback_json }: Inbound) =>
      author === "person" &&
      ["answer", "steer"].includes(task) &&
      answer_channel === inbound.answer_channel &&
      !callback_json;
    if (!isChat(inbound) || !isChat(next) || hasFaults(next)) return false;
    const verdict = await gate(tx, next);
    return "agent" in verdict && isDeepStrictEqual(verdict.agent, agent);
  }

  /** Applies the stop or the messages that have been stored for the turn. */
  async function applyStopOrSteer(tx: Tx): Promise<void> {
    if (listening.disposed) return;
    const { id, thread_id, task } = inbound;
    const current = await inboundInState(tx, thread_id, "running").execute();
    // A message that is no longer among them has been deleted.
    if (!current.some((one) => one.id === id) || current.some(({ stop }) => stop !== null)) return turn.interrupt();
    if (task === "compact") return;
    const queued = await inboundInState(tx, thread_id, "queued").orderBy("seq").execute();
    // One that has already made a turn fail waits for a turn of its own.
    const steers = queued.filter((one) => one.task === "steer" && !hasFaults(one));
    for (const steer of steers) await add(tx, steer);
    const next = queued.find((one) => priorityOf(one) === 0);
    if (isFree && steers.length === 0 && next && (await mayJoin(tx, next))) await add(tx, next);
  }

  const look = () => aside(applyStopOrSteer);

  async function isUndisturbed(): Promise<boolean> {
    const open = await inboundInState(db, inbound.thread_id, "running", "queued")
      .where((row) => row.or({ state: "running", task: "steer" }))
      .execute();
    return open.length === 1 && open.every((one) => one.id === inbound.id && one.stop === null);
  }

  show(inbound);
  const turn = runner.run({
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
    onWaiting,
    decide: (tool, signal) => approvals.decide(asking, agent, tool, signal),
    onBackground: (state) => aside((tx) => background.track(tx, inbound, state)),
    onBackgroundReply(backgroundReply) {
      const work: TurnWork = { backgroundReply };
      aside((tx) => lanes.add(tx, turnLane(inbound.thread_id), work, { priority: -1 }));
    },
  });

  listening.defer(() => live.clear());
  listening.use(addAbortListener(attempt.work.lost, () => turn.interrupt()));
  listening.defer(bus.subscribe("control", inbound.thread_id, look));
  listening.defer(
    bus.subscribe("joined", inbound.answer_channel, () => {
      for (const answer of live.values()) answer.repeat();
    }),
  );
  listening.defer(
    bus.subscribe("turn", inbound.answer_channel, (event) => {
      if (isFree && event.threadId === inbound.thread_id && event.kind === "state" && event.state === "queued") look();
    }),
  );
  // A stop or a steer may have come before the subscription. Mostly none has, and it takes no write lock to see that.
  isUndisturbed().then((isSo) => isSo || look(), look);
  return { ...turn, outcome: turn.outcome.finally(() => listening.dispose()) };
}
