import { routeChannel } from "../agents/channels.ts";
import { type Credentials, loginCommand } from "../agents/credentials.ts";
import type { Tx } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import type { Agent } from "../model/agent.ts";
import type { Cluster } from "../model/cluster.ts";
import type { Credential } from "../model/gateway.ts";
import { isAttached } from "./attached/offers.ts";
import { chainEnded } from "./chain.ts";
import { type Hold, type Holds, holdScope } from "./holds.ts";
import { whyNotHere } from "./placement.ts";
import type { Inbound } from "./rows.ts";
import { budgetSpent, budgetsOf, nextMidnight, spentOn } from "./spend.ts";

export interface Clearance {
  agent: Agent;
  credentialName: string;
  credentialKind: Credential["kind"];
  /** What to hold if the attempt finds one of these at fault. */
  faultScopes: { credential: string; sandbox: string };
  /** The holds that a successful turn shows to be over. */
  scopes: string[];
}

export type Obstacle = { hold: Hold } | { capped: string } | { impossible: string } | { forSession: true };

export type Gate = ReturnType<typeof createGate>;

/** Says whether a message can have its turn now, and if not, why. */
export function createGate({
  credentials,
  holds,
  cluster,
}: {
  credentials: Credentials;
  holds: Holds;
  cluster?: Cluster;
}) {
  return async function gate(tx: Tx, inbound: Pick<Inbound, "channel" | "origin_id">): Promise<Clearance | Obstacle> {
    const { channel } = inbound;
    const routing = await routeChannel(tx, channel);
    if (!routing) return { impossible: `The agent or channel ${channel} no longer exists.` };

    const { agent } = routing;
    if (!agent || isAttached(routing)) return { forSession: true };

    const misplaced = whyNotHere(agent, cluster);
    if (misplaced) return { hold: { scope: holdScope.worker(agent), reason: misplaced } };

    const { name, credential } = await credentials.of(tx, agent);
    if (!credential) {
      const reason = `There is no model credential (${name}) yet. Store one with ${loginCommand(name)}.`;
      return { hold: { scope: holdScope.credential(name), reason } };
    }
    const faultScopes = {
      credential: holdScope.credential(name, credential),
      sandbox: holdScope.sandbox(agent, cluster?.self.id),
    };
    const faults = Object.values(faultScopes);
    const hold = await holds.blocking(tx, faults);
    if (hold) return { hold };

    for (const budget of budgetsOf(inbound, agent, await readSettings(tx))) {
      if ((await spentOn(tx, budget.account)) < budget.limitUsd) continue;
      const reason = budgetSpent(budget, agent);
      if (budget.kind === "chain") return { capped: chainEnded(reason) };
      const scope = holdScope.budget(budget.kind === "agent" ? agent : undefined);
      return { hold: { scope, reason, until: nextMidnight(new Date()) } };
    }
    const scopes = [...faults, holdScope.worker(agent), holdScope.budget(), holdScope.budget(agent)];
    return { agent, credentialName: name, credentialKind: credential.kind, faultScopes, scopes };
  };
}
