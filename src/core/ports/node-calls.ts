import { randomUUID } from "node:crypto";
import { messageOf, TandemError } from "../errors.ts";
import type { Bus, Topics } from "./bus.ts";
import { type Cluster, isAlive } from "./cluster.ts";

/** How often a caller looks whether the node that it waits for has gone. */
const RECHECK_MS = 1000;

interface CallKind<Call, Found> {
  name: string;
  timeoutMs: number;
  /** Carries a call out on this node. The call and what it finds cross the bus as JSON. */
  perform(call: Call): Promise<Found>;
}

/**
 * Answers one kind of call from a cluster's other nodes. The returned function makes such a call: it gives what that
 * node has found, or throws its error here. With no node, as on one machine, the call is carried out here.
 */
export function serveCalls<Call, Found>(
  bus: Bus,
  cluster: Cluster | undefined,
  { name, timeoutMs, perform }: CallKind<Call, Found>,
) {
  if (cluster) {
    bus.subscribe("node-call", `${name}:${cluster.self.id}`, async ({ callId, call }) => {
      const answer = await Promise.try(perform, call as Call).then((found) => ({ found }), describeError);
      bus.publish("node-answer", callId, answer);
    });
  }

  return async function ask(nodeId: string | undefined, call: Call): Promise<Found> {
    if (nodeId === undefined) return perform(call);
    const callId = randomUUID();
    const answered = Promise.withResolvers<Topics["node-answer"] | undefined>();
    using waiting = new DisposableStack();
    waiting.defer(bus.subscribe("node-answer", callId, answered.resolve));
    waiting.use(setTimeout(() => answered.resolve(undefined), timeoutMs));
    const findNode = () => cluster?.members().find(({ id }) => id === nodeId);
    const giveUpIfGone = () => {
      const node = findNode();
      if (node && !isAlive(node)) answered.resolve(undefined);
    };
    waiting.use(setInterval(giveUpIfGone, RECHECK_MS));
    bus.publish("node-call", `${name}:${nodeId}`, { callId, call });

    const answer = await answered.promise;
    if (answer && "code" in answer) throw new TandemError(answer.code, answer.error, answer.details);
    if (answer) return answer.found as Found;
    const nodeName = findNode()?.name ?? nodeId;
    throw new TandemError("not_running", `The node ${nodeName} does not answer. Try again, or start it.`);
  };
}

function describeError(error: unknown): Topics["node-answer"] {
  const { code, details } = error instanceof TandemError ? error : { code: "internal" as const, details: {} };
  return { code, details, error: messageOf(error) };
}
