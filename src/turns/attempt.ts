import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { isDeepStrictEqual } from "node:util";
import type { Approvals } from "../approvals/approvals.ts";
import type { Meter } from "../budgets/meter.ts";
import { addEvent, type Outbox } from "../conversations/outbox.ts";
import type { Replies } from "../conversations/replies.ts";
import {
  type Inbound,
  inboundInState,
  loadInbound,
  loadThread,
  priorityOf,
  type TurnWork,
  turnLane,
} from "../conversations/rows.ts";
import { markUnseen } from "../conversations/unseen.ts";
import type { Agent } from "../core/agent.ts";
import { textsIn } from "../core/answer.ts";
import type { TurnEvent } from "../core/events.ts";
import type { Log } from "../core/log.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { GatewayServices } from "../core/ports/gateway.ts";
import type { RunningTurn, ToolRequest, TurnProgress, TurnRunner, Verdict } from "../core/ports/turn.ts";
import { QUESTION_TOOL } from "../core/tool-names.ts";
import { type Db, type Tx, transact, transactWithRetry } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Background } from "./background.ts";
import type { Attempt, Committer } from "./commit.ts";
import { hasFaults } from "./faults.ts";
import { createLiveAnswer, type LiveAnswer } from "./live-answer.ts";
import type { Preflight } from "./preflight.ts";
import { inputFor } from "./prompt.ts";
import { refreshNames } from "./renames.ts";

/** A sandbox can cause any number of events. This many from one attempt go into the timeline; all are shown live. */
const MAX_RECORDED_EVENTS = 500;
const BEHIND_SUBAGENTS = "It waits for the subagents of an earlier message. `/stop` ends them.";
const RECORDED: TurnEvent["kind"][] = ["tool", "tool_result", "warning", "refused"];

export interface AttemptsDeps {
  db: Db;
  lanes: Lanes;
  bus: Bus;
  log: Log;
  outbox: Outbox;
  runner: TurnRunner;
  meter: Meter;
  preflight: Preflight;
  approvals: Approvals;
  background: Background;
  committer: Committer;
  replies: Replies;
  /** The gateway's own tools, acting for this agent on this message. */
  toolServers(agent: Agent, inbound: Inbound): GatewayServices["toolServers"];
}

/** Has Claude make an attempt: announces what it does, and passes on stops and further messages while it runs. */
export function startAttempt(deps: AttemptsDeps, attempt: Attempt, signal: AbortSignal): RunningTurn {
  const { db, lanes, bus, log, outbox, runner, meter, preflight, approvals, background, committer, replies } = deps;
  const { inbound, agent, request, credentialKind, remoteServers } = attempt;
  const live = new Map<string | undefined, LiveAnswer>();
  const listening = new DisposableStack();
  let recorded = 0;
  /** Whether Claude only waits for subagents, and so is free to answer the person meanwhile. */
  let isFree = false;
  /** The message that Claude is answering. Its tool calls, requests and costs go to that one. */
  let current = inbound;
  const ownTools = deps.toolServers(agent, inbound);
  const toolsByMessage = new Map([[inbound.id, ownTools]]);
  const messages = [inbound];
  /** Listens where the answer goes, which changes with a rename. */
  let chat: { channel: string; subscriptions: DisposableStack } | undefined;

  /** For writes that Claude does not wait on. */
  const writeLater = (write: (tx: Tx) => Promise<void>) =>
    void transact(db, write).catch((err) => log.warn({ err }, "a turn's side record was not stored"));

  const show = (message: Inbound) => live.set(message.id, createLiveAnswer(outbox, message, agent));

  function onEvent(event: TurnEvent, messageId?: string): void {
    const answer = live.get(messageId);
    if (answer) answer.tell(event);
    else outbox.announce(inbound, event);
    // What Claude says about an earlier message's background command does not end its wait.
    if (event.kind === "init") [isFree, current] = answer ? [false, answer.about] : [isFree, inbound];
    if (RECORDED.includes(event.kind) && recorded++ < MAX_RECORDED_EVENTS)
      writeLater((tx) => addEvent(tx, answer?.about.id ?? inbound.id, event));
  }

  /** The chat gets it, the message's timeline keeps it, and Claude learns of it with its next turn. */
  function onNotice(text: string): void {
    writeLater(async (tx) => {
      const message = await loadInbound(tx, inbound.id);
      await outbox.record(tx, message, { kind: "warning", text });
      const notice = await outbox.notify(tx, message, randomUUID(), text);
      if (notice) await markUnseen(tx, notice.id, await loadThread(tx, message.thread_id));
    });
  }

  async function onWaiting(progress: TurnProgress): Promise<void> {
    [isFree, current] = [true, inbound];
    const counts = progress.answers.map(({ messageId }) => live.get(messageId)?.closeTurn() ?? 0);
    const id = randomUUID();
    const posted = await transactWithRetry(db, signal, (tx) => committer.commitSoFar(tx, attempt, id, progress));
    for (const [at, { messageId, isComplete }] of progress.answers.entries()) {
      if (isComplete) live.delete(messageId);
      else if (posted.includes(messageId)) live.get(messageId)?.drop(counts[at] ?? 0);
    }
    checkStored();
  }

  /** What leads up to a question goes out before it, since the answer may depend on it. */
  async function decide(request: ToolRequest, signal: AbortSignal): Promise<Verdict> {
    const [asker, answer] = [current, live.get(current.id)];
    await followRenames(db);
    const texts = request.tool === QUESTION_TOOL && answer ? textsIn(answer.soFar()) : [];
    if (texts.length > 0) {
      const parts = texts.map((text) => ({ kind: "text", text }) as const);
      await transact(db, (tx) => replies.post(tx, asker, parts, "before-question"));
      answer?.hide(texts);
    }
    return approvals.decide(asker, agent, request, signal);
  }

  async function add(tx: Tx, message: Inbound): Promise<void> {
    const thread = await loadThread(tx, message.thread_id);
    const { input, told } = await inputFor(tx, message, thread, agent, {
      resumed: true,
      moved: false,
      told: attempt.told,
    });
    await outbox.setState(tx, message, "running");
    tx.afterCommit(() => {
      attempt.told.push(...told);
      isFree = false;
      messages.push(message);
      toolsByMessage.set(message.id, deps.toolServers(agent, message));
      show(message);
      turn.add(message.id, input);
    });
  }

  /** Only a person's words in the same chat may join, and only while the agent is still what the process was started as. */
  async function mayJoin(tx: Tx, next: Inbound): Promise<boolean> {
    const isChat = ({ author, task, answer_channel, callback_json }: Inbound) =>
      author === "person" &&
      ["answer", "steer"].includes(task) &&
      answer_channel === inbound.answer_channel &&
      !callback_json;
    if (!isChat(inbound) || !isChat(next) || hasFaults(next)) return false;
    const verdict = await preflight(tx, next);
    return "agent" in verdict && isDeepStrictEqual(verdict.agent, agent);
  }

  /** Applies the stop or the messages that have been stored for the turn. */
  async function applyStopOrSteer(tx: Tx): Promise<void> {
    if (listening.disposed) return;
    await followRenames(tx);
    const { thread_id, task } = inbound;
    const running = await inboundInState(tx, thread_id, "running").execute();
    // With none of them left, the thread has been deleted.
    if (running.length === 0 || running.some(({ stop }) => stop !== null)) return turn.interrupt();
    if (task === "compact") return;
    const queued = await inboundInState(tx, thread_id, "queued").orderBy("seq").execute();
    // One that has already made a turn fail waits for a turn of its own.
    const steers = queued.filter((one) => one.task === "steer" && !hasFaults(one));
    for (const steer of steers) await add(tx, steer);
    const next = queued.find((one) => priorityOf(one) === 0);
    if (!isFree || steers.length > 0 || !next) return;
    if (await mayJoin(tx, next)) return add(tx, next);
    for (const one of queued)
      if (one.reason !== BEHIND_SUBAGENTS) await outbox.setState(tx, one, "queued", BEHIND_SUBAGENTS);
  }

  const checkStored = () => writeLater(applyStopOrSteer);

  async function followRenames(from: Db): Promise<void> {
    await refreshNames(from, agent, messages);
    listenToChat();
  }

  function listenToChat(): void {
    const channel = inbound.answer_channel;
    if (listening.disposed || chat?.channel === channel) return;
    chat?.subscriptions.dispose();
    const subscriptions = listening.use(new DisposableStack());
    const repeat = () => {
      for (const answer of live.values()) answer.repeat();
    };
    if (chat) repeat();
    chat = { channel, subscriptions };
    subscriptions.defer(bus.subscribe("renamed", channel, checkStored));
    subscriptions.defer(bus.subscribe("joined", channel, repeat));
    subscriptions.defer(
      bus.subscribe("turn", channel, (event) => {
        if (isFree && event.threadId === inbound.thread_id && event.kind === "state" && event.state === "queued")
          checkStored();
      }),
    );
  }

  async function isUndisturbed(): Promise<boolean> {
    const open = await inboundInState(db, inbound.thread_id, "running", "queued")
      .where((row) => row.or({ state: "running", task: "steer" }))
      .execute();
    const isAsBegun = (one: Inbound) =>
      one.id === inbound.id && one.stop === null && one.answer_channel === inbound.answer_channel;
    return open.length === 1 && open.every(isAsBegun);
  }

  show(inbound);
  const turn = runner.run({
    ...request,
    credentialKind,
    threadId: inbound.thread_id,
    messageId: inbound.id,
    gateway: {
      remoteServers,
      toolServers: Object.fromEntries(
        Object.entries(ownTools).map(([name, serve]) => [
          name,
          async (call) => {
            await followRenames(db);
            return (toolsByMessage.get(current.id)?.[name] ?? serve)(call);
          },
        ]),
      ),
      onRefused: (target, reason) => onEvent({ kind: "refused", target, reason }),
      async admit(call, signal) {
        const admission = await meter.admit(current, agent, call, signal);
        attempt.wasDeniedByGateway ||= "refused" in admission;
        return admission;
      },
    },
    onEvent,
    onNotice,
    onWaiting,
    decide,
    onBackground: (state) => writeLater((tx) => background.track(tx, inbound, state)),
    onBackgroundReply(backgroundReply) {
      const work: TurnWork = { backgroundReply };
      writeLater((tx) => lanes.add(tx, turnLane(inbound.thread_id), work, { priority: -1 }));
    },
  });

  listening.defer(() => live.clear());
  listening.use(addAbortListener(attempt.work.lost, () => turn.interrupt()));
  listening.defer(bus.subscribe("control", inbound.thread_id, checkStored));
  listenToChat();
  // A stop, a steer or a rename may have come before the subscription. Mostly none has, which a read can tell.
  isUndisturbed().then((undisturbed) => undisturbed || checkStored(), checkStored);
  return { ...turn, outcome: turn.outcome.finally(() => listening.dispose()) };
}
