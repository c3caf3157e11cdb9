import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { findAgentById } from "../agents/roster.ts";
import type { Approvals } from "../approvals/approvals.ts";
import type { Meter } from "../budgets/meter.ts";
import { addEvent, type MessageStore } from "../conversations/message-store.ts";
import type { Outbox } from "../conversations/outbox.ts";
import type { Replies } from "../conversations/replies.ts";
import {
  type Inbound,
  loadInbound,
  loadThread,
  selectInbound,
  type TurnContext,
  threadScope,
  turnLane,
  updateTurn,
} from "../conversations/rows.ts";
import { markUnseen } from "../conversations/unseen.ts";
import { type Agent, hasHostPaths } from "../core/agent.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import type { TurnEvent } from "../core/events.ts";
import { textsIn } from "../core/message.ts";
import type { GatewayServices } from "../core/ports/gateway.ts";
import type {
  ReadFile,
  ToolRequest,
  TurnOutcome,
  TurnProgress,
  TurnRequest,
  TurnRunner,
  Verdict,
} from "../core/ports/turn.ts";
import { QUESTION_TOOL, SETUP_TOOL } from "../core/tools.ts";
import type { Db, Row, Tx } from "../db/database.ts";
import { transactIn, transactWithRetry } from "../db/scoped-writes.ts";
import type { Basics, Work } from "../queue/lanes.ts";
import type { Background } from "./background.ts";
import { type CallKeys, createCallKeys } from "./call-keys.ts";
import { createLiveAnswer, type LiveAnswer } from "./live-answer.ts";
import { ONLY_PLANNING, suitsPlanning } from "./planning.ts";
import type { Ready } from "./preflight.ts";
import { isUndisturbed, type Steerable, type Steering } from "./steering.ts";

/** A sandbox can cause any number of events. This many from one attempt go into the timeline; all are shown live. */
const MAX_RECORDED_EVENTS = 500;
const RECORDED: TurnEvent["kind"][] = ["tool", "tool_result", "warning", "refused"];

/** One try at answering a message. */
export interface Attempt extends Ready {
  work: Work;
  inbound: Inbound;
  startedAt: Date;
  request: Pick<TurnRequest, "agent" | "env" | "session" | "input" | "isPlanning" | "deadlineMs">;
  remoteServers: TurnRequest["gateway"]["remoteServers"];
  hostSecrets: TurnRequest["gateway"]["hostSecrets"];
  /** The other messages of the chat that Claude has been told of. */
  told: Row<"messages">[];
  /** The keys of the calls that Claude makes for each message, by the message's id. */
  callKeys: Map<string, CallKeys>;
  /** Whether the message has been held or retried, so that those behind it may still be held. */
  hasWaited: boolean;
  /** Set once the attempt looks for further messages, which it may then mark as running. */
  mayHaveAdded?: boolean;
  /** Set when the gateway turns down a model call, which the CLI then reports as an error of the API. */
  wasDeniedByGateway?: boolean;
}

export interface AttemptDeps extends Basics<"db" | "lanes" | "bus" | "log"> {
  messages: MessageStore;
  outbox: Outbox;
  replies: Replies;
  runner: TurnRunner;
  steer: Steering;
  meter: Meter;
  approvals: Approvals;
  background: Background;
  announceWebServer(tx: Tx, inbound: Inbound, port: number): Promise<void>;
  watchLoopbackCalls(agent: Agent, onRefused: GatewayServices["onRefused"]): (event: TurnEvent) => void;
  showAsQueued(tx: Tx, threadId: string): Promise<void>;
  commitSoFar(tx: Tx, attempt: Attempt, progressId: string, progress: TurnProgress): Promise<string[]>;
  /** The gateway's own tools, acting for this agent on this message. */
  toolServers(agent: Agent, about: TurnContext, readFile: ReadFile, callKeys: CallKeys): GatewayServices["toolServers"];
}

/** Has Claude make an attempt: announces what it does, and passes on stops and further messages while it runs. */
export function runAttempt(deps: AttemptDeps, attempt: Attempt, signal: AbortSignal): Promise<TurnOutcome> {
  const { db, lanes, bus, log, messages, outbox, replies, runner, steer, meter, approvals, background } = deps;
  const { inbound, agent, request, credentialKind, remoteServers, hostSecrets } = attempt;
  const live = new Map<string | undefined, LiveAnswer>();
  const listening = new DisposableStack();
  const scope = threadScope(inbound.thread_id);
  const announcedPorts = new Set<number>();
  let recorded = 0;
  let isFree = false;
  /** The message that Claude is answering. Its tool calls, requests and costs go to that one. */
  let current = inbound;
  const readFile: ReadFile = (path, maxBytes) => runner.readFile(inbound.thread_id, path, maxBytes);
  const ownTools = toolsFor(inbound);
  const toolsByMessage = new Map([[inbound.id, ownTools]]);
  const given = [inbound];
  /** The messages for which Claude has called a tool. */
  const withTools = new Set<string>();
  /** Listens where the answer goes, which changes with a rename. */
  let chat: { channel: string; subscriptions: DisposableStack } | undefined;

  function toolsFor(message: Inbound): GatewayServices["toolServers"] {
    // In a new session Claude has seen none of its calls, and will repeat them.
    const known = request.session.bytes > 0 ? JSON.parse(message.call_keys_json ?? "[]") : [];
    const callKeys = createCallKeys(message.id, known);
    attempt.callKeys.set(message.id, callKeys);
    return deps.toolServers(agent, message, readFile, callKeys);
  }

  /** For writes that Claude does not wait on. */
  const writeLater = (write: (tx: Tx) => Promise<void>) =>
    void transactIn(db, scope, write).catch((err) => log.warn({ err }, "a turn's side record was not stored"));

  const show = (message: Inbound) => live.set(message.id, createLiveAnswer(messages.announce, message, agent));

  const onRefused = (target: string, reason: string) => onEvent({ kind: "refused", target, reason });
  const watchLoopback = deps.watchLoopbackCalls(agent, onRefused);

  function onEvent(event: TurnEvent, messageId?: string): void {
    const answer = live.get(messageId);
    if (answer) answer.tell(event);
    else messages.announce(inbound, event);
    if (event.kind === "init") {
      current = answer?.about ?? inbound;
      // What Claude says about an earlier message's background command does not end its wait.
      if (answer) isFree = false;
    }
    const { id } = answer?.about ?? inbound;
    if (event.kind === "tool" && event.tool !== SETUP_TOOL && !listening.disposed && !withTools.has(id)) {
      withTools.add(id);
      writeLater(async (tx) => void (await updateTurn(tx, id).set({ undo_state: "standing" }).execute()));
    }
    if (RECORDED.includes(event.kind) && recorded++ < MAX_RECORDED_EVENTS) writeLater((tx) => addEvent(tx, id, event));
    watchLoopback(event);
  }

  /** The chat gets it, as does the owner if the folders are theirs. The timeline keeps it, and Claude's next turn is told. */
  function onNotice(text: string, key: string = randomUUID()): void {
    writeLater(async (tx) => {
      const message = await loadInbound(tx, inbound.id);
      await messages.record(tx, message, { kind: "warning", text });
      const notice = await outbox.notify(tx, message, key, text);
      if (notice) await markUnseen(tx, notice.id, await loadThread(tx, message.thread_id));
      if (message.person !== FIRST_OWNER && hasHostPaths(agent)) await outbox.notifyOwner(tx, message, key, text);
    });
  }

  async function onWaiting(progress: TurnProgress, { hasGoneOn }: { hasGoneOn: boolean }): Promise<void> {
    if (!hasGoneOn) [isFree, current] = [true, inbound];
    const counts = progress.answers.map(({ messageId }) => live.get(messageId)?.closeTurn() ?? 0);
    const id = randomUUID();
    const posted = await transactWithRetry(db, signal, scope, (tx) => deps.commitSoFar(tx, attempt, id, progress));
    for (const [at, { messageId, isComplete }] of progress.answers.entries()) {
      if (isComplete) live.delete(messageId);
      else if (posted.includes(messageId)) live.get(messageId)?.drop(counts[at] ?? 0);
    }
    checkStored();
  }

  /** What leads up to a question goes out before it, since the answer may depend on it. */
  async function decide(request: ToolRequest, signal: AbortSignal): Promise<Verdict> {
    if (attempt.request.isPlanning && !suitsPlanning(request)) return { allow: false, reason: ONLY_PLANNING };
    const [asker, answer] = [current, live.get(current.id)];
    await followRenames(db);
    const texts = request.tool === QUESTION_TOOL && answer ? textsIn(answer.soFar()) : [];
    if (texts.length > 0) {
      const parts = texts.map((text) => ({ kind: "text", text }) as const);
      await transactIn(db, scope, (tx) => replies.post(tx, asker, parts, "before-question"));
      answer?.hide(texts);
    }
    return approvals.ask(asker, agent, request, readFile, signal, () => [
      turn.awaitPerson(),
      attempt.work.place.stepAside(),
    ]);
  }

  const steerable: Steerable = {
    inbound,
    agent,
    told: attempt.told,
    isFree: () => isFree,
    interrupt: () => turn.interrupt(),
    add(message, input) {
      isFree = false;
      given.push(message);
      toolsByMessage.set(message.id, toolsFor(message));
      show(message);
      turn.add(message.id, input);
    },
    withdraw(messageId) {
      live.delete(messageId);
      turn.withdraw(messageId);
    },
  };

  const checkStored = () =>
    writeLater(async (tx) => {
      if (listening.disposed) return;
      await followRenames(tx);
      attempt.mayHaveAdded = true;
      await steer(tx, steerable);
    });

  async function followRenames(from: Db): Promise<void> {
    await refreshNames(from, agent, given);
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

  show(inbound);
  const turn = runner.run({
    ...request,
    credentialKind,
    threadId: inbound.thread_id,
    messageId: inbound.id,
    audience: inbound.audience,
    gateway: {
      remoteServers,
      hostSecrets,
      toolServers: Object.fromEntries(
        Object.entries(ownTools).map(([name, serve]) => [
          name,
          async (call) => {
            await followRenames(db);
            return (toolsByMessage.get(current.id)?.[name] ?? serve)(call);
          },
        ]),
      ),
      onRefused,
      async admit(call, signal) {
        const onAnswered = attempt.hasWaited ? (tx: Tx) => deps.showAsQueued(tx, inbound.thread_id) : undefined;
        const admission = await meter.admit(current, agent, call, signal, onAnswered);
        attempt.wasDeniedByGateway ||= "refused" in admission;
        return admission;
      },
    },
    onEvent,
    onNotice,
    onWaiting,
    decide,
    onBackground: (state) => writeLater((tx) => background.track(tx, inbound, state)),
    onWebServer(port) {
      // A dev server restarts by itself, as when its settings change.
      if (!announcedPorts.has(port))
        writeLater(async (tx) => deps.announceWebServer(tx, await loadInbound(tx, inbound.id), port));
      announcedPorts.add(port);
    },
    onBackgroundReply: (backgroundReply) =>
      writeLater((tx) => lanes.add(tx, turnLane(inbound.thread_id), { backgroundReply }, { priority: -1 })),
  });

  listening.defer(() => live.clear());
  listening.use(addAbortListener(signal, () => turn.interrupt()));
  listening.defer(bus.subscribe("control", inbound.thread_id, checkStored));
  listenToChat();
  // A stop, a steer or a rename may have come before the subscription. Mostly none has, which a read can tell.
  isUndisturbed(db, inbound).then((undisturbed) => undisturbed || checkStored(), checkStored);
  return turn.outcome.finally(() => listening.dispose());
}

/**
 * Gives a running turn the names that agents have now. Its tools, its live answer and its requests all hold these
 * objects, so they are changed in place. An old name may be another agent's by now.
 */
async function refreshNames(db: Db, agent: Agent, messages: Inbound[]): Promise<void> {
  const now = await findAgentById(db, agent.definitionId);
  if (now) Object.assign(agent, { name: now.name, delegates: now.delegates, channels: now.channels });
  for (const message of messages) {
    const names = selectInbound(db)
      .clearSelect()
      .select(["channel", "answer_channel", "notice_channel", "callback_json"]);
    Object.assign(message, await names.where("id", "=", message.id).executeTakeFirst());
  }
}
