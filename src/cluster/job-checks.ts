import type { CheckRequest, CheckResult } from "../core/job.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { Cluster } from "../core/ports/cluster.ts";
import { serveCalls } from "../core/ports/node-calls.ts";
import { wordReason } from "../core/reasons.ts";
import type { ClusterPlacement } from "./placement.ts";

/** A command's own limit, and time for its sandbox and its files. */
const TIMEOUT_MS = 3 * 60_000;

type RunCheck = (request: CheckRequest) => Promise<CheckResult>;

/** Has a job's `when` run on a node that would run the agent's turns. */
export function relayChecks(
  { bus, cluster, placement }: { bus: Bus; cluster: Cluster; placement: ClusterPlacement },
  runHere: RunCheck,
): RunCheck {
  const ask = serveCalls(bus, cluster, {
    name: "job-check",
    timeoutMs: TIMEOUT_MS,
    async perform(request: CheckRequest): Promise<CheckResult> {
      const misplaced = placement.whyNotHere(request.agent);
      return misplaced ? { is: "fault", detail: wordReason(misplaced) } : runHere(request);
    },
  });
  return async (request) => {
    const nodeId = await placement.nodeFor(request.agent, request.threadId);
    if (nodeId) return ask(nodeId === cluster.self.id ? undefined : nodeId, request);
    return { is: "fault", detail: "No node that could run its command is taking turns." };
  };
}
