import { routeChannel } from "../agents/routing.ts";
import { budgetsOf, nextMidnight, spentOn } from "../budgets/spend.ts";
import { withChoices } from "../conversations/choices.ts";
import type { Inbound } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { isGroup } from "../core/audience.ts";
import type { Credential } from "../core/ports/gateway.ts";
import { DEFAULT_MODEL } from "../core/prices.ts";
import { type Reason, wordReason } from "../core/reasons.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Tx } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import { type Hold, type HoldInForce, holdScope, holdsInForce } from "./holds.ts";
import type { Placement } from "./placement.ts";
import type { Culprit } from "./recover.ts";

export interface Ready {
  /** Its `model` is its thread's, or its `fallbackModel` while that stands in. */
  agent: Agent;
  model: string;
  /** Why the fallback stands in, if it does. */
  fallback?: HoldInForce;
  /** Whether there is a fallback left to turn to. */
  hasFallback: boolean;
  credentialName: string;
  credentialKind: Credential["kind"];
  /** What to hold if the attempt finds one of these at fault. */
  faultScopes: Record<Culprit, string>;
  /** The holds that a successful turn shows to be over. */
  scopes: string[];
}

export type Blocked =
  | { hold: Hold }
  | { fail: Reason }
  /** Its channel has been given to another responder meanwhile. */
  | { reroute: true };

interface PreflightDeps {
  credentials: Credentials;
  placement: Placement;
}

export type Preflight = ReturnType<typeof createPreflight>;

/** Says whether a message can have its turn now, and if not, why. */
export function createPreflight({ credentials, placement }: PreflightDeps) {
  return async function preflight(
    tx: Tx,
    inbound: Pick<Inbound, "channel" | "origin_id" | "audience" | "person"> &
      Partial<Pick<Inbound, "state" | "thread_id">>,
  ): Promise<Ready | Blocked> {
    const { channel } = inbound;
    const routing = await routeChannel(tx, channel);
    if (!routing) return { fail: { code: "channel-gone", channel } };

    if (routing.agent?.backend !== "programmatic") return { reroute: true };
    const agent = await withChoices(tx, routing.agent, inbound.thread_id, inbound.audience);

    const misplaced = placement.whyNotHere(agent);
    if (misplaced) return { hold: { scope: holdScope.worker(agent), reason: misplaced } };

    const unreadable = await credentials.unreadableOf(tx, agent);
    if (unreadable)
      return {
        hold: { scope: holdScope.secret(agent), reason: { code: "secret-unreadable", detail: unreadable.message } },
      };

    const { name, credential } = await credentials.of(tx, agent);
    if (!credential)
      return { hold: { scope: holdScope.credential(name), reason: { code: "no-credential", credential: name } } };
    const credentialScope = holdScope.credential(name, credential);
    const scopesOf = (model: string) => ({
      credential: credentialScope,
      sandbox: holdScope.sandbox(agent, placement.nodeId),
      // Limits are on a family of models, and outages are of one.
      limit: holdScope.model(credentialScope, "limit", /opus|sonnet|haiku|fable/.exec(model)?.[0] ?? model),
      outage: holdScope.model(credentialScope, "outage", model),
    });
    const usual = agent.model ?? DEFAULT_MODEL[credential.kind];
    const models = agent.fallbackModel ? [usual, agent.fallbackModel] : [usual];
    const inForce = await holdsInForce(
      tx,
      models.flatMap((model) => Object.values(scopesOf(model))),
    );
    const holdsOn = (model: string) => inForce.filter(({ scope }) => Object.values(scopesOf(model)).includes(scope));
    // An outage may be over at any moment, so a message that has not met it yet tries for itself.
    const isWorthATry = (model: string) => holdsOn(model).every(({ scope }) => scope === scopesOf(model).outage);
    const model =
      models.find((one) => holdsOn(one).length === 0) ??
      (inbound.state === "held" ? undefined : models.find(isWorthATry));
    if (model === undefined) return { hold: firstToEnd(models.map(holdsOn)) };

    const budgetScopes = {
      overall: holdScope.budget(),
      agent: holdScope.budget(agent),
      person: holdScope.personsBudget(inbound.person),
    };
    for (const { kind, account, limitUsd, reason } of await budgetsOf(tx, inbound, agent, await readSettings(tx))) {
      if ((await spentOn(tx, account)) < limitUsd) continue;
      // A hold stops the whole thread, which in a group is not one person's to stop.
      if (kind === "chain" || (kind === "person" && isGroup(inbound.audience))) return { fail: reason };
      return { hold: { scope: budgetScopes[kind], reason, until: nextMidnight(new Date()) } };
    }

    const faultScopes = scopesOf(model);
    const fallback = model === usual ? undefined : holdsOn(usual).at(-1);
    return {
      ...{ model, fallback, faultScopes },
      agent: fallback ? { ...agent, model } : agent,
      hasFallback: model !== models.at(-1),
      credentialName: name,
      credentialKind: credential.kind,
      scopes: [
        ...Object.values(faultScopes),
        holdScope.worker(agent),
        holdScope.secret(agent),
        ...Object.values(budgetScopes),
      ],
    };
  };
}

/**
 * Each model waits for the last of its holds. This is that hold, for the model that will be free first.
 * Which one that is changes with every probe, so the chat is told of them together.
 */
function firstToEnd(holdsByModel: HoldInForce[][]): Hold {
  const lasts = [...new Set(holdsByModel.flatMap((its) => its.slice(-1)))];
  const told = {
    episode: lasts.map(({ episode }) => episode).join(),
    text: lasts.map(({ reason }) => wordReason(reason)).join(" "),
  };
  return { ...lasts.reduce((one, other) => (other.until < one.until ? other : one)), told };
}
