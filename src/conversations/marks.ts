import type { z } from "zod";
import type { MessageMarks } from "../core/events.ts";
import { causeOf } from "../core/reasons.ts";
import type { Db, Row } from "../db/database.ts";
import { noticeOf } from "./notices.ts";
import { textOf } from "./rows.ts";

type Marks = z.infer<typeof MessageMarks>;

/** What a screen adds to a page of messages: how each request ended, which notices have passed, and where a session was reset. */
export async function marksOn(db: Db, rows: Row<"messages">[]): Promise<Map<string, Marks>> {
  const resets = await db
    .selectFrom("resets")
    .select("after_seq")
    .where("thread_id", "in", ["", ...new Set(rows.map(({ thread_id }) => thread_id))])
    .execute();
  const steering = await db
    .selectFrom("turns")
    .select("message_id")
    .where("task", "=", "steer")
    .where("message_id", "in", ["", ...rows.map(({ id }) => id)])
    .execute();
  const held = rows.some((row) => ["hold", "take-over"].includes(noticeOf(row)?.kind ?? "")) ? await listHeld(db) : [];
  const marks = new Map<string, Marks>();
  for (const row of rows) {
    const endsSession = resets.some(({ after_seq }) => after_seq === row.seq) || undefined;
    const steers = steering.some(({ message_id }) => message_id === row.id) || undefined;
    marks.set(row.id, { ...(await marksOfNotice(db, row, held)), steers, endsSession });
  }
  return marks;
}

async function marksOfNotice(db: Db, row: Row<"messages">, held: Held): Promise<Marks | undefined> {
  const notice = noticeOf(row);
  switch (notice?.kind) {
    case "approval":
      return { asks: true, request: await outcomeOf(db, notice.id) };
    case "failure": {
      const failed = db
        .selectFrom("messages")
        .select("state")
        .where("id", "=", row.in_reply_to ?? "");
      return { hasPassed: (await failed.executeTakeFirst())?.state !== "failed" };
    }
    case "hold":
    case "take-over":
      return { hasPassed: !isStillHeld(row, held) };
    default:
      return undefined;
  }
}

async function outcomeOf(db: Db, id: string): Promise<Marks["request"]> {
  const found = await db
    .selectFrom("approvals")
    .leftJoin("people", "people.id", "approvals.decided_by")
    .select(["agent", "tool", "approvals.state", "expires_at", "people.name as decider"])
    .where("approvals.id", "=", id)
    .executeTakeFirst();
  if (!found) return undefined;
  const { agent, tool, state, expires_at, decider } = found;
  const hasRunOut = state === "pending" && expires_at <= new Date().toISOString();
  return { agent, tool, state: hasRunOut ? "expired" : state, decidedBy: decider ?? undefined };
}

type Held = Awaited<ReturnType<typeof listHeld>>;

function listHeld(db: Db) {
  return db
    .selectFrom("messages")
    .select(({ fn }) => ["thread_id", "reason_json", fn.min("seq").as("since")])
    .where("state", "=", "held")
    .groupBy(["thread_id", "reason_json"])
    .execute();
}

/** A chat is told once of a cause, so its notice also stands for what waits in other threads. */
function isStillHeld(notice: Row<"messages">, held: Held): boolean {
  return held.some(
    ({ thread_id, reason_json, since }) =>
      (thread_id === notice.thread_id && since < notice.seq) ||
      (reason_json !== null && textOf(notice).includes(causeOf(JSON.parse(reason_json)))),
  );
}
