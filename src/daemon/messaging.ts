import { createAnswering } from "../approvals/answering.ts";
import { createApprovals } from "../approvals/approvals.ts";
import { isAttached, parkedThreads } from "../attached/offers.ts";
import { announceVerdict, typedVerdict } from "../attached/relay.ts";
import { createClientResponder } from "../attached/responder.ts";
import { createMeter } from "../budgets/meter.ts";
import { removeButtons } from "../channels/buttons.ts";
import { createAccept } from "../conversations/accept.ts";
import { createChains } from "../conversations/chains.ts";
import { createConclude } from "../conversations/conclude.ts";
import { createControl } from "../conversations/control.ts";
import { createEnqueuer } from "../conversations/enqueue.ts";
import { createMessageStore } from "../conversations/message-store.ts";
import { createOutbox } from "../conversations/outbox.ts";
import { createReplies } from "../conversations/replies.ts";
import type { Responder, ResponderFor } from "../conversations/responder.ts";
import type { TurnWork } from "../conversations/rows.ts";
import { threadScope } from "../conversations/rows.ts";
import { forgetRequest } from "../conversations/unread.ts";
import type { GatewayServices } from "../core/ports/gateway.ts";
import type { TurnRunner, TurnSummary } from "../core/ports/turn.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Tx } from "../db/database.ts";
import { createSessionImporter } from "../own-setup/import-session.ts";
import { createPreviewNotices } from "../preview/notices.ts";
import type { Previews } from "../preview/previews.ts";
import type { Basics, Work } from "../queue/lanes.ts";
import { createReview } from "../review/review.ts";
import type { ThreadFiles } from "../review/thread-files.ts";
import { watchLoopbackCalls } from "../sandbox/host-loopback.ts";
import type { Speech } from "../speech/speech.ts";
import { createVoiceWorker } from "../speech/voice-notes.ts";
import { createTakeOvers } from "../terminals/take-over.ts";
import { type Actions, createActions } from "../turns/actions.ts";
import type { AttemptDeps } from "../turns/attempt.ts";
import { createBackground } from "../turns/background.ts";
import { createCommitter } from "../turns/commit.ts";
import { createHolds } from "../turns/holds.ts";
import { createTurnLine } from "../turns/line.ts";
import { createThreadManager } from "../turns/manage-threads.ts";
import type { Placement } from "../turns/placement.ts";
import { createPreflight } from "../turns/preflight.ts";
import { createRetries } from "../turns/retries.ts";
import { createSteering } from "../turns/steering.ts";
import { createTurnResponder } from "../turns/turn.ts";
import { createWarmUp } from "../turns/warm-up.ts";
import { createTurnWorker } from "../turns/worker.ts";
import type { VaultCallers } from "../vault/callers.ts";

interface MessagingDeps extends Basics<"db" | "lanes" | "bus" | "log"> {
  credentials: Credentials;
  speech: Speech;
  runner: TurnRunner;
  placement: Placement;
  maxTurns: number;
  spareLifeMs: number;
  isAllowed(messageId: string): Promise<boolean>;
  /** Offers these actions to an agent as tools. Given no turn, it lists them and runs none. */
  serveTools(actions: Actions | Pick<Actions, "agent" | "audience">): GatewayServices["toolServers"];
  onJobResult(tx: Tx, messageId: string, status: string): Promise<void>;
  onTurnEnded(summary: TurnSummary): void;
  previews: Previews;
  /** In a cluster. */
  node?: { name: string; isWorker: boolean };
  describeMemory(channel: string, audience: string): Promise<string>;
  threadFiles: ThreadFiles;
  undoNotes: VaultCallers["undoForPerson"];
}

/** Wires the life of a message, from `accept` to its reply. A part that is needed before it exists comes as an arrow. */
export function wireMessaging(deps: MessagingDeps) {
  const { db, lanes, bus, log, credentials, runner, placement, maxTurns, serveTools, onJobResult, onTurnEnded } = deps;
  const responderFor: ResponderFor = (routing) => (routing && isAttached(routing) ? clients : turns);

  // Conversations
  const messages = createMessageStore({
    lanes,
    bus,
    onStateChange: (tx, inbound): Promise<void> => clients.onStateChange(tx, inbound),
  });
  const outbox = createOutbox({ lanes, messages });
  const replies = createReplies({ messages, outbox });
  const chains = createChains({ outbox });
  const enqueuer = createEnqueuer({ lanes, messages, responderFor });
  const approvals = createApprovals({
    db,
    lanes,
    bus,
    messages,
    outbox,
    async onClosed(tx, closed) {
      await announceVerdict(tx, bus, closed);
      await removeButtons(tx, lanes, closed.id);
      await forgetRequest(tx, lanes, closed.id);
    },
  });
  const conclude = createConclude({ lanes, messages, outbox, replies, enqueuer, chains, approvals, onJobResult });
  const background = createBackground({ db, lanes, messages, outbox, replies, enqueuer, runner, approvals });
  const control = createControl({ db, bus, messages, enqueuer, conclude, stopBackground: background.stop });
  const answering = createAnswering({ db, outbox, enqueuer, approvals, conclude });
  const answers = { ...answering, readVerdict: typedVerdict };
  const { describeMemory, threadFiles: files, undoNotes } = deps;
  const review = createReview({ db, lanes, files, outbox, conclude, credentials, undoNotes });
  const previewNotices = createPreviewNotices({ lanes, outbox, previews: deps.previews, node: deps.node });
  const accept = createAccept({
    db,
    lanes,
    enqueuer,
    conclude,
    control,
    answers,
    responderFor,
    describeMemory,
    describeChanges: review.describe,
    describePreviews: previewNotices.describe,
  });

  // The two responders
  const clients = createClientResponder({ lanes, bus, messages, outbox, conclude });
  const holds = createHolds({ db, lanes, messages, outbox, otherWaitingThreads: parkedThreads });
  const meter = createMeter({
    db,
    bus,
    log,
    credentials,
    nodes: placement,
    threadScope,
  });
  const preflight = createPreflight({ credentials, placement });
  const retries = createRetries({ lanes, messages, conclude, holds, preflight, placement });
  const committer = createCommitter({ lanes, messages, outbox, replies, conclude, holds, retries });
  const toolServers: AttemptDeps["toolServers"] = (agent, about, readFile, callKeys) =>
    serveTools(createActions({ db, messages, outbox, enqueuer, chains }, agent, about, readFile, callKeys));
  const steer = createSteering({ messages, conclude, preflight });
  const line = createTurnLine({ db, log, messages, outbox, placement });
  const warmUp = createWarmUp({
    ...{ db, lanes, log, line, preflight, credentials, runner },
    spareLifeMs: deps.spareLifeMs,
    toolServers: serveTools,
  });
  const attempts = {
    ...{ db, lanes, bus, log, messages, outbox, replies, approvals },
    ...{ runner, steer, meter, background, toolServers, commitSoFar: committer.commitSoFar },
    announceWebServer: previewNotices.announce,
    watchLoopbackCalls,
    showAsQueued: holds.showAsQueued,
  };
  const turns: Responder = createTurnResponder({
    ...{ db, bus, log, messages, outbox, conclude, credentials, placement },
    ...{ preflight, retries, committer, attempts, background, onTurnEnded },
    keepSpare: warmUp.keepSpare,
    undo: review.answerUndo,
  });

  // A thread's lane
  const threads = createThreadManager({
    db,
    lanes,
    bus,
    messages,
    conclude,
    runner,
    placement,
    control,
    background,
    unapplied: review.unapplied,
  });
  const takeOvers = createTakeOvers({ db, lanes, messages, outbox, placement, enqueuer, conclude });
  function runOther(work: Work, payload: Exclude<TurnWork, { messageId: string }>): Promise<void> {
    if ("warm" in payload) return warmUp.run(work, payload);
    if ("takeOver" in payload) return takeOvers.handOver(work, payload.takeOver);
    if ("backgroundReply" in payload) return background.commitReply(work, payload.backgroundReply);
    return threads.commitReset(work, payload.resetAfter);
  }
  const turnWorker = createTurnWorker({
    db,
    lanes,
    messages,
    conclude,
    responderFor,
    placement,
    isAllowed: deps.isAllowed,
    maxTurns,
    line,
    runOther,
  });

  return {
    ...{ accept, enqueuer, messages, chains, control, approvals, answering, clients, holds, meter },
    ...{ background, threads, takeOvers, warmUp, toolServers, turnWorker, review },
    voiceWorker: createVoiceWorker({
      db,
      lanes,
      bus,
      messages,
      outbox,
      enqueuer,
      speech: deps.speech,
      takeSpoken: answering.takeSpoken,
    }),
    sessionImporter: createSessionImporter({ db, enqueuer, conclude, outbox }),
  };
}
