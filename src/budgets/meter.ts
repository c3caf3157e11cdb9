import { findAgentById } from "../agents/roster.ts";
import type { Agent } from "../core/agent.ts";
import { waitUntil } from "../core/ports/bus.ts";
import type { Admission, ModelCall } from "../core/ports/gateway.ts";
import { costOf, highestCostOf } from "../core/prices.ts";
import { wordReason } from "../core/reasons.ts";
import { oneLine } from "../core/text.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Db, Tx } from "../db/database.ts";
import { lock, type Scope } from "../db/scope.ts";
import { transactWithRetry } from "../db/scoped-writes.ts";
import { readSettings } from "../db/settings.ts";
import type { Basics } from "../queue/lanes.ts";
import { accountOf, budgetsOf, recordSpend, type Spend, type Spender } from "./spend.ts";
import { createReservations, type Nodes } from "./spend-reservations.ts";

/** How long the booking of a call waits for a database that is away. */
const BOOKING_TIMEOUT_MS = 60_000;

const RESERVING: Scope = { tables: ["spend_reservations"] };

interface MeterDeps extends Basics<"db" | "bus" | "log"> {
  credentials: Credentials;
  nodes: Nodes;
  threadScope(threadId?: string): Scope;
}

/** Runs in the transaction that books a call which the model has answered. */
type OnAnswered = (tx: Tx) => Promise<void>;

export type Meter = ReturnType<typeof createMeter>;

/**
 * Admits model calls within the budgets, and books what they cost. A call waits while those under way could use up
 * what is left, so however many are made at once, on however many nodes, a budget is passed by one call at most.
 */
export function createMeter({ db, bus, log, credentials, nodes, threadScope }: MeterDeps) {
  const reservations = createReservations({ db, bus, nodes });
  const sweep = () =>
    reservations.sweep().catch((err) => log.warn({ err }, "old model calls still count against budgets"));
  bus.subscribe("gap", "", sweep);

  /** Reserves the call's highest cost against the budgets. Undefined when it must wait for other calls to finish. */
  async function reserve(
    tx: Tx,
    spender: Spender,
    started: Agent,
    call: ModelCall,
    onAnswered?: OnAnswered,
  ): Promise<Admission | undefined> {
    const agent = await latest(tx, started);
    const { name, credential } = await credentials.of(tx, agent);
    if (!credential) return { refused: `The credential ${name} has been removed.` };
    const settings = await readSettings(tx);
    let mustWait = false;
    const budgets = await budgetsOf(tx, spender, agent, settings);
    await lock(tx, ...budgets.map(({ account }) => `account:${JSON.stringify(account)}`));
    for (const { account, limitUsd, reason } of budgets) {
      const { spent, reserved } = await reservations.balanceOf(tx, account);
      const left = limitUsd - (spent ?? 0);
      if (left <= 0) return { refused: wordReason(reason) };
      mustWait ||= (reserved ?? 0) >= left;
    }
    if (mustWait) return undefined;

    const reservation = await reservations.reserve(tx, accountOf(spender, agent), highestCostOf(call, settings.prices));
    const model = oneLine(call.model, 200);
    return {
      credential,
      book: ({ usage }) =>
        book(
          reservation,
          usage && { spender, agent, usage, model, costUsd: costOf(call.model, usage, settings.prices) },
          onAnswered,
        ),
    };
  }

  async function book(reservation: string, spend?: Spend, onAnswered?: OnAnswered): Promise<void> {
    try {
      await transactWithRetry(
        db,
        AbortSignal.timeout(BOOKING_TIMEOUT_MS),
        threadScope(spend?.spender.thread_id),
        async (tx) => {
          if (!(await reservations.release(tx, reservation)) || !spend) return;
          await onAnswered?.(tx);
          await recordSpend(tx, spend);
        },
      );
    } catch (error) {
      reservations.abandon(reservation);
      await sweep();
      throw error;
    }
  }

  return {
    sweep,

    async admit(
      spender: Spender,
      agent: Agent,
      call: ModelCall,
      signal: AbortSignal,
      onAnswered?: OnAnswered,
    ): Promise<Admission> {
      const tryNow = () =>
        transactWithRetry(db, signal, RESERVING, (tx) => reserve(tx, spender, agent, call, onAnswered));
      const admission = await waitUntil(bus, { topic: "booked", key: "", signal }, tryNow);
      if (!admission) throw signal.reason;
      return admission;
    },
  };
}

/** A changed budget applies at once, also to a turn that is running. A credential may have been renamed with an agent. */
async function latest(db: Db, agent: Agent): Promise<Agent> {
  const now = await findAgentById(db, agent.definitionId);
  return now
    ? { ...agent, name: now.name, credentialRef: now.credentialRef, dailyBudgetUsd: now.dailyBudgetUsd }
    : agent;
}
