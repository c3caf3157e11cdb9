import { isIP } from "node:net";
import { coversEgress, parseEgress } from "../agents/reach.ts";
import type { Agent } from "../core/agent.ts";
import type { Audiences } from "../core/audience.ts";
import type { TurnEvent } from "../core/events.ts";
import { OPEN_STATES } from "../core/message.ts";
import { describeReason } from "../core/reasons.ts";
import { oneLine } from "../core/text.ts";
import { within } from "../db/audience.ts";
import type { Db } from "../db/database.ts";
import { MESSAGE_NOT_DELETED, THREAD_NOT_DELETED, textOf } from "./rows.ts";

const RECENT_MS = 7 * 24 * 3600_000;
const RECENT_MESSAGES = 100;
const MOST_LISTED = 20;

/** What is being held, by channel and reason. */
export async function listHolds(db: Db, audiences: Audiences) {
  const rows = await db
    .selectFrom("messages")
    .select(({ fn }) => ["channel", "reason_json", fn.countAll().as("messages"), fn.min("created_at").as("since")])
    .where("state", "=", "held")
    .where(MESSAGE_NOT_DELETED)
    .where(within(audiences))
    .groupBy(["channel", "reason_json"])
    .orderBy("channel")
    .execute();
  return rows.map(({ reason_json, ...row }) => ({
    ...row,
    reason: "",
    ...describeReason(reason_json),
    messages: Number(row.messages),
  }));
}

/** For each agent that has work: `working`, or `queued:N`. */
export async function activityByAgent(db: Db): Promise<Map<string | null, string>> {
  const open = await db
    .selectFrom("messages")
    .innerJoin("threads", "threads.id", "messages.thread_id")
    .select(["agent", "state"])
    .where("state", "in", OPEN_STATES)
    .where(THREAD_NOT_DELETED)
    .execute();
  return new Map(
    [...Map.groupBy(open, ({ agent }) => agent)].map(([agent, its]) => [
      agent,
      its.some(({ state }) => state === "running") ? "working" : `queued:${its.length}`,
    ]),
  );
}

/** The messages of the last week that failed and have not been tried again, the latest first. */
export async function recentFailures(db: Db, audiences: Audiences) {
  const rows = await db
    .selectFrom("messages")
    .select(["id", "channel", "thread_id", "text_json", "reason_json", "created_at"])
    .where("state", "=", "failed")
    .where(MESSAGE_NOT_DELETED)
    .where(within(audiences))
    .where("created_at", ">", new Date(Date.now() - RECENT_MS).toISOString())
    .orderBy("seq", "desc")
    .limit(MOST_LISTED)
    .execute();
  return rows.map((row) => ({
    id: row.id,
    channel: row.channel,
    threadId: row.thread_id,
    ts: row.created_at,
    preview: oneLine(textOf(row), 140),
    reason: "",
    ...describeReason(row.reason_json),
  }));
}

/** Where an agent's recent turns were not let through, and still would not be. The latest first. */
export async function refusedHosts(db: Db, agent: Agent, audiences: Audiences) {
  const recent = db
    .selectFrom("messages")
    .innerJoin("threads", "threads.id", "messages.thread_id")
    .select("messages.id")
    .where("threads.definition_id", "=", agent.definitionId)
    .where("direction", "=", "inbound")
    .where(within(audiences, "messages.audience"))
    .orderBy("seq", "desc")
    .limit(RECENT_MESSAGES);
  const rows = await db
    .selectFrom("events")
    .select(["at", "event_json"])
    .where("message_id", "in", recent)
    .where("event_json", "like", '%"kind":"refused"%')
    .orderBy("seq", "desc")
    .limit(1000)
    .execute();
  const latest = new Map<string, { target: string; reason: string; at: string }>();
  for (const { at, event_json } of rows) {
    const event: TurnEvent = JSON.parse(event_json);
    if (event.kind !== "refused" || latest.has(event.target) || !isStillRefused(agent, event.target)) continue;
    latest.set(event.target, { target: event.target, reason: event.reason, at });
  }
  return [...latest.values()].slice(0, MOST_LISTED);
}

function isStillRefused({ network, egress }: Agent, target: string): boolean {
  const rule = parseEgress(target);
  // An open network refuses addresses alone, never names.
  if (!rule || (network === "open" && !isIP(rule.host))) return false;
  return !egress.some((granted) => coversEgress(granted, rule));
}
