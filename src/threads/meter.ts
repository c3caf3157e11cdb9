import { EventEmitter, once } from "node:events";
import type { Credentials } from "../agents/credentials.ts";
import { findAgent } from "../agents/roster.ts";
import { type Db, transact } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import type { Agent } from "../model/agent.ts";
import type { Admission, ModelCall } from "../model/gateway.ts";
import { oneLine } from "../model/text.ts";
import { chainEnded } from "./chain.ts";
import { showAsQueued } from "./holds.ts";
import type { Journal } from "./journal.ts";
import { costOf, priceOf } from "./prices.ts";
import type { Inbound } from "./rows.ts";
import { type Account, accountOf, type Budget, budgetSpent, budgetsOf, recordSpend, spentOn } from "./spend.ts";

/** A model call that has been admitted and has not yet been paid for. */
interface Flight {
  account: Account;
  worstUsd: number;
}

export type Meter = ReturnType<typeof createMeter>;

/**
 * Admits model calls within the budgets, and books what they cost. A call waits while those under way could use up
 * what is left, so however many a sandbox makes at once, a budget is passed by one call at most.
 */
export function createMeter({ db, credentials, journal }: { db: Db; credentials: Credentials; journal: Journal }) {
  const flights = new Set<Flight>();
  const landings = new EventEmitter().setMaxListeners(0);

  const reserved = (among: Set<Flight>, { account }: Budget) =>
    [...among]
      .filter((flight) =>
        Object.entries(account).every(([key, value]) => flight.account[key as keyof Account] === value),
      )
      .reduce((sum, flight) => sum + flight.worstUsd, 0);

  async function admit(inbound: Inbound, started: Agent, call: ModelCall, signal: AbortSignal): Promise<Admission> {
    // A flight that lands while the sums are being read may be in neither the sums nor the set.
    const before = new Set(flights);
    const agent = await latest(db, started);
    const { name, credential } = await credentials.of(db, agent);
    if (!credential) return { refused: `The credential ${name} has been removed.` };
    const settings = await readSettings(db);
    const spent = new Map<Budget, number>();
    for (const budget of budgetsOf(inbound, agent, settings)) spent.set(budget, await spentOn(db, budget.account));

    for (const [budget, usd] of spent) {
      const reason = budgetSpent(budget, agent);
      if (usd >= budget.limitUsd) return { refused: budget.kind === "chain" ? chainEnded(reason) : reason };
    }
    if ([...spent].some(([budget, usd]) => usd + reserved(flights.union(before), budget) >= budget.limitUsd)) {
      if (flights.isSupersetOf(before)) await once(landings, "landed", { signal });
      return admit(inbound, started, call, signal);
    }

    const price = priceOf(call.model, settings.prices);
    const worst = {
      inputTokens: 0,
      cacheReadTokens: 0,
      cacheWriteTokens: call.requestBytes,
      outputTokens: call.maxTokens,
    };
    const flight = { account: accountOf(inbound, agent), worstUsd: costOf(worst, price) };
    flights.add(flight);
    return {
      credential,
      async settle({ usage }) {
        try {
          if (!usage) return;
          await transact(db, async (tx) => {
            await recordSpend(tx, {
              inbound,
              agent,
              usage,
              model: oneLine(call.model, 200),
              costUsd: costOf(usage, price),
            });
            await showAsQueued(tx, journal, inbound.thread_id);
          });
        } finally {
          flights.delete(flight);
          landings.emit("landed");
        }
      },
    };
  }

  return { admit };
}

/** A changed budget applies at once, also to a turn that is running. */
async function latest(db: Db, agent: Agent): Promise<Agent> {
  const now = await findAgent(db, agent.name);
  return now?.definitionId === agent.definitionId ? { ...agent, dailyBudgetUsd: now.dailyBudgetUsd } : agent;
}
