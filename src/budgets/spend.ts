import { type Expression, sql } from "kysely";
import { holderById } from "../agents/identity/holders.ts";
import type { Agent } from "../core/agent.ts";
import type { Audiences } from "../core/audience.ts";
import type { Usage } from "../core/message.ts";
import { promptTokens, type TokenUsage } from "../core/ports/gateway.ts";
import type { Reason } from "../core/reasons.ts";
import type { Settings } from "../core/settings.ts";
import { dollars } from "../core/text.ts";
import { within } from "../db/audience.ts";
import type { Db, Row, Tx } from "../db/database.ts";
import { findPerson } from "../people/people.ts";

/** The spend that a limit counts: the rows that have all these values. */
export type Account = Partial<Pick<Row<"spend">, "day" | "definition_id" | "origin_id" | "person">>;

/** What a model call is made for: a message or a terminal, with its thread and its chain of messages. */
export interface Spender {
  id: string;
  thread_id: string;
  origin_id: string;
  person: string;
}

const DAILY_KEY = ["day", "definition_id", "person"] as const;

type Payer = Pick<Spender, "origin_id" | "person">;

export interface Budget {
  kind: "agent" | "person" | "overall" | "chain";
  account: Account;
  limitUsd: number;
  /** Why work cannot go on once it is spent. */
  reason: Reason;
}

/** Days begin at midnight in the machine's time zone. */
export function dayOf(at: Date): string {
  return new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

export function nextMidnight(now: Date): Date {
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() + 1);
}

/** All the accounts that a turn's spend goes on. */
export function accountOf({ origin_id, person }: Payer, agent: Agent): Required<Account> {
  return { day: dayOf(new Date()), definition_id: agent.definitionId, origin_id, person };
}

export async function budgetsOf(db: Db, payer: Payer, agent: Agent, settings: Settings): Promise<Budget[]> {
  const { day, definition_id, origin_id, person } = accountOf(payer, agent);
  const { name = person, dailyBudgetUsd } = (await findPerson(db, person)) ?? {};
  const budget = (
    kind: Budget["kind"],
    account: Account,
    limitUsd: number | null | undefined,
    why: (limitUsd: number) => Reason,
  ) => (typeof limitUsd === "number" ? [{ kind, account, limitUsd, reason: why(limitUsd) }] : []);
  return [
    budget("chain", { origin_id }, settings.maxChainUsd, (usd) => ({
      code: "chain-cap",
      cap: `${dollars(usd)} (maxChainUsd)`,
    })),
    budget("overall", { day }, settings.dailyBudgetUsd, (limitUsd) => ({ code: "overall-budget", limitUsd })),
    budget("agent", { day, definition_id }, agent.dailyBudgetUsd, (limitUsd) => ({
      code: "agent-budget",
      agent: agent.name,
      limitUsd,
    })),
    budget("person", { day, person }, dailyBudgetUsd, (limitUsd) => ({
      code: "person-budget",
      person: name,
      limitUsd,
    })),
  ].flat();
}

/** A chain has few calls, and is added up from them. A day's sums are kept. */
export function sumSpent(db: Db, account: Account) {
  return db
    .selectFrom(account.origin_id === undefined ? "daily_spend" : "spend")
    .select(sql<number>`coalesce(sum(cost_usd), 0)`.as("usd"))
    .where((row) => row.and(account));
}

export async function spentOn(db: Db, account: Account): Promise<number> {
  return (await sumSpent(db, account).executeTakeFirstOrThrow()).usd;
}

export interface Spend {
  spender: Spender;
  agent: Agent;
  model: string;
  usage: TokenUsage;
  costUsd: number;
}

export async function recordSpend(tx: Tx, { spender, agent, model, usage, costUsd }: Spend): Promise<void> {
  const input_tokens = promptTokens(usage);
  const amounts = { input_tokens, output_tokens: usage.outputTokens, cost_usd: costUsd };
  // The agent may have been renamed while the call was under way.
  const { name } = (await holderById(tx, agent.definitionId)) ?? agent;
  const { origin_id, ...daily } = { ...accountOf(spender, agent), ...amounts, agent: name };
  await tx
    .insertInto("spend")
    .values({ ...daily, origin_id, message_id: spender.id, model })
    .execute();
  const plusThisCall = (table: string) =>
    Object.fromEntries(
      Object.entries(amounts).map(([column, amount]) => [column, sql`${sql.ref(`${table}.${column}`)} + ${amount}`]),
    );
  await tx.updateTable("threads").where("id", "=", spender.thread_id).set(plusThisCall("threads")).execute();
  // Other threads' calls wait for this row, so it comes last.
  await tx
    .insertInto("daily_spend")
    .values(daily)
    .onConflict((conflict) => conflict.columns(DAILY_KEY).doUpdateSet(plusThisCall("daily_spend")))
    .execute();
}

/** Puts the calls that were made for these messages on another person's account. */
export async function changePayer(tx: Tx, messageIds: Expression<{ id: string }>, person: string): Promise<void> {
  const moved = tx.selectFrom("spend").where("message_id", "in", sql<string>`${messageIds}`);
  const days = await moved.select("day").distinct().execute();
  await tx.updateTable("spend").set({ person }).where("id", "in", moved.select("id")).execute();
  for (const { day } of days) {
    await tx.deleteFrom("daily_spend").where("day", "=", day).execute();
    const sums = totals(tx, "spend").select(({ fn }) => [...DAILY_KEY, fn.max("agent").as("agent")]);
    await tx
      .insertInto("daily_spend")
      .columns(["input_tokens", "output_tokens", "cost_usd", ...DAILY_KEY, "agent"])
      .expression(sums.where("day", "=", day).groupBy(DAILY_KEY))
      .execute();
  }
}

export async function usageByMessage(db: Db, messageIds: string[]): Promise<Map<string, Usage>> {
  if (messageIds.length === 0) return new Map();
  const rows = await totals(db, "spend")
    .select("message_id")
    .where("message_id", "in", messageIds)
    .groupBy("message_id")
    .execute();
  return new Map(rows.map(({ message_id, ...usage }) => [message_id, usage]));
}

/** By the id of each person who has spent anything today. */
export async function spentTodayByPerson(db: Db): Promise<Map<string, number>> {
  const rows = await totals(db, "daily_spend")
    .select("person")
    .where("day", "=", dayOf(new Date()))
    .groupBy("person")
    .execute();
  return new Map(rows.map(({ person, costUsd }) => [person, costUsd]));
}

/** The last `days` days, the latest first. */
export function usageByDayAndAgent(
  db: Db,
  days: number,
  payers: Audiences,
): Promise<(Usage & { day: string; agent: string })[]> {
  const now = new Date();
  const first = dayOf(new Date(now.getFullYear(), now.getMonth(), now.getDate() - days + 1));
  return totals(db, "daily_spend")
    .select(["day", "agent"])
    .where("day", ">=", first)
    .where(within(payers, "person"))
    .groupBy(["day", "agent"])
    .orderBy("day", "desc")
    .orderBy("agent")
    .execute();
}

function totals(db: Db, table: "spend" | "daily_spend") {
  return db
    .selectFrom(table)
    .select(({ fn }) => [
      fn.sum<number>("input_tokens").as("inputTokens"),
      fn.sum<number>("output_tokens").as("outputTokens"),
      fn.sum<number>("cost_usd").as("costUsd"),
    ]);
}
