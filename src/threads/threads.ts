import type { Channels } from "../agents/channel-admin.ts";
import type { Credentials } from "../agents/credentials.ts";
import type { Db } from "../db/database.ts";
import type { Cluster } from "../model/cluster.ts";
import type { Bus } from "../model/events.ts";
import type { GatewayServices } from "../model/gateway.ts";
import type { Log } from "../model/log.ts";
import type { Revocations } from "../model/revocation.ts";
import type { StartProgram } from "../model/terminal-program.ts";
import type { TurnRunner } from "../model/turn.ts";
import type { Vaults } from "../model/vaults.ts";
import type { Lanes } from "../queue/lanes.ts";
import { createAccept } from "./accept.ts";
import { type Actions, createActions } from "./actions.ts";
import { createAnswering } from "./answering.ts";
import { createApprovals } from "./approvals.ts";
import { createAttached } from "./attached/attached.ts";
import { createOffers } from "./attached/offers.ts";
import { createBackground } from "./background.ts";
import { createBegin } from "./begin.ts";
import { createChains } from "./chain.ts";
import { type ConcludeDeps, createConclude } from "./conclude.ts";
import { createControl } from "./control.ts";
import { createDeliveryWorker, type DeliveryDeps } from "./delivery.ts";
import { createDesk } from "./desk.ts";
import { createEnqueuer } from "./enqueue.ts";
import { createGate } from "./gate.ts";
import { createHolds } from "./holds.ts";
import { createIntake } from "./intake.ts";
import { createJournal } from "./journal.ts";
import { createManager } from "./manage.ts";
import { createMeter } from "./meter.ts";
import { forgetNode, listNodes } from "./nodes.ts";
import { createPlacement } from "./placement.ts";
import { createRecords } from "./records.ts";
import { createReplies } from "./replies.ts";
import { runnerOfCluster, watchCluster } from "./review.ts";
import { createSearch } from "./search.ts";
import { createSettler } from "./settle.ts";
import { createSwitchboard } from "./switchboard.ts";
import { relayTerminals } from "./terminals/relay.ts";
import { createTakeOvers } from "./terminals/take-over.ts";
import { createTerminals } from "./terminals/terminals.ts";
import { createTurns, type TurnsDeps } from "./turns.ts";
import { createWarmUp } from "./warm-up.ts";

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
  const journal = createJournal(deps);
  const { bus, cluster } = deps;
  const runner = cluster ? runnerOfCluster(deps.runner, bus) : deps.runner;
  const base = { ...deps, journal, runner, offers: createOffers({ ...deps, journal }) };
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
  const gate = createGate(parts);
  const control = createControl({ ...parts, conclude });
  const settler = createSettler({ ...parts, gate, conclude });
  const answering = createAnswering({ journal, enqueuer, approvals, conclude });
  const accept = createAccept({ ...parts, answering, control, conclude });
  const switchboard = createSwitchboard({ ...parts, accept });
  const attached = createAttached({ ...parts, settler, switchboard });
  const takeOvers = createTakeOvers(parts);
  const warmUp = createWarmUp({ ...parts, gate });
  const turns = createTurns({
    ...parts,
    warmUp,
    gate,
    handOver: takeOvers.handOver,
    settler,
    begin: createBegin({ ...parts, gate, settler }),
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
    channels: switchboard,
    attached,
    workers: {
      ...switchboard.workers,
      lapse: attached.lapseWorker,
      turn: { concurrency: deps.maxTurns, run: turns.run },
      send: createDeliveryWorker(deps),
    },
    close(graceMs: number): Promise<void> {
      switchboard.close(graceMs);
      attached.close();
      return turns.close(graceMs);
    },
  };
}
