import { createAnswering } from "../approvals/answering.ts";
import { createApprovals } from "../approvals/approvals.ts";
import { createAttached } from "../attached/attached.ts";
import { createOffers } from "../attached/offers.ts";
import { createMeter } from "../budgets/meter.ts";
import type { Channels } from "../channels/admin.ts";
import { createChannelRuntime } from "../channels/channel-runtime.ts";
import { forgetNode, listNodes } from "../cluster/nodes.ts";
import { createPlacement } from "../cluster/placement.ts";
import { runnerOfCluster, watchCluster } from "../cluster/processes.ts";
import { relayTerminals } from "../cluster/terminals.ts";
import { createAccept } from "../conversations/accept.ts";
import { createChains } from "../conversations/chains.ts";
import { type ConcludeDeps, createConclude } from "../conversations/conclude.ts";
import { createControl } from "../conversations/control.ts";
import { createEnqueuer } from "../conversations/enqueue.ts";
import { createManager } from "../conversations/manage.ts";
import { createOutbox } from "../conversations/outbox.ts";
import { createReplies } from "../conversations/replies.ts";
import { turnLane } from "../conversations/rows.ts";
import type { Log } from "../core/log.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { Cluster } from "../core/ports/cluster.ts";
import type { GatewayServices } from "../core/ports/gateway.ts";
import type { Revocations } from "../core/ports/revocation.ts";
import type { StartProgram } from "../core/ports/terminal-program.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import type { Vaults } from "../core/ports/vaults.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Db } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import { workerOf } from "../queue/lanes.ts";
import { createTakeOvers } from "../terminals/take-over.ts";
import { createTerminals } from "../terminals/terminals.ts";
import { type Actions, createActions } from "../turns/actions.ts";
import { createBackground } from "../turns/background.ts";
import { createBegin } from "../turns/begin.ts";
import { createCommitter } from "../turns/commit.ts";
import { createHolds } from "../turns/holds.ts";
import { createPreflight } from "../turns/preflight.ts";
import { createTurns, type TurnsDeps } from "../turns/turns.ts";
import { createWarmUp } from "../turns/warm-up.ts";
import { createDeliveryWorker, type DeliveryDeps } from "../vault/sync/delivery.ts";
import { createIntake } from "../vault/sync/intake.ts";
import { createSearch } from "../vault/sync/search.ts";
import { createDesk } from "./desk.ts";
import { createRecords } from "./records.ts";

export interface ThreadsDeps extends Pick<ConcludeDeps, "onJobResult">, Pick<TurnsDeps, "onTurnEnded"> {
  db: Db;
  lanes: Lanes;
  bus: Bus;
  log: Log;
  vaults: Vaults;
  mirrorIn: DeliveryDeps["mirrorIn"];
  runner: TurnRunner;
  startProgram: StartProgram;
  credentials: Credentials;
  channels: Channels;
  revocations: Revocations;
  cluster?: Cluster;
  /** How many turns may run at once. */
  maxTurns: number;
  /** Offers these actions to an agent as tools. Given only the agent, it lists them and runs none. */
  toolServers(actions: Actions | Pick<Actions, "agent">): GatewayServices["toolServers"];
}

export type Threads = ReturnType<typeof createThreads>;

/** The life of a message, put together: accept, begin, run, settle, deliver. */
export function createThreads(deps: ThreadsDeps) {
  const outbox = createOutbox(deps);
  const { bus, cluster } = deps;
  const runner = cluster ? runnerOfCluster(deps.runner, bus) : deps.runner;
  const base = { ...deps, outbox, runner, offers: createOffers({ ...deps, outbox }) };
  const approvals = createApprovals(base);
  const replies = createReplies(base);
  const enqueuer = createEnqueuer(base);
  const background = createBackground({ ...base, approvals, replies, enqueuer });
  const parts = {
    ...base,
    replies,
    enqueuer,
    chains: createChains(base),
    approvals,
    background,
    placement: createPlacement({ ...base, background }),
    holds: createHolds(base),
    meter: createMeter(base),
  };
  const conclude = createConclude(parts);
  const preflight = createPreflight(parts);
  const control = createControl({ ...parts, conclude });
  const committer = createCommitter({ ...parts, preflight, conclude });
  const answering = createAnswering({ outbox, enqueuer, approvals, conclude });
  const accept = createAccept({ ...parts, answering, control, conclude });
  const channelRuntime = createChannelRuntime({ ...parts, accept });
  const attached = createAttached({ ...parts, committer, channelRuntime });
  const takeOvers = createTakeOvers(parts);
  const warmUp = createWarmUp({ ...parts, preflight });
  const turns = createTurns({
    ...parts,
    warmUp,
    preflight,
    handOver: takeOvers.handOver,
    committer,
    begin: createBegin({ ...parts, preflight, committer }),
    toolServers: (agent, inbound) => deps.toolServers(createActions(parts, agent, inbound)),
  });
  const terminals = createTerminals({ ...parts, takeOvers });
  if (cluster) watchCluster({ ...deps, terminals, background, takeOvers });

  return {
    accept,
    warm: warmUp.request,
    /** Accepts a message inside another transaction. It is never read as a command. */
    enqueue: parts.enqueuer.enqueue,
    search: createSearch(deps),
    intake: createIntake({ ...parts, accept }),
    ...createRecords(deps),
    ...createDesk({ ...parts, answering, control }),
    ...createManager({ ...parts, control }),
    terminals: cluster ? relayTerminals({ ...parts, cluster, terminals }) : terminals,
    forgetNode: (name: string) => forgetNode(deps.db, cluster, name),
    nodes: () => listNodes(deps.db, cluster),
    channels: channelRuntime,
    attached,
    turnWorker: workerOf(turnLane, {
      concurrency: deps.maxTurns,
      maxAttempts: 5,
      run: turns.run,
      giveUp: turns.giveUp,
    }),
    workers: [...channelRuntime.workers, attached.lapseWorker, createDeliveryWorker(deps)],
    close(graceMs: number): Promise<void> {
      channelRuntime.close(graceMs);
      attached.close();
      return turns.close(graceMs);
    },
  };
}
