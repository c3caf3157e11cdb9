import { addedChannels, requireChannel } from "../agents/routing.ts";
import { withInstructions } from "../conversations/instructions.ts";
import { type Inbound, listFiles, loadThread, textOf, wordsOf } from "../conversations/rows.ts";
import { loadBySize } from "../core/pages.ts";
import type { AnswerOf, Push, QueuedMessage, Unattended } from "../core/ports/attached.ts";
import { clip, oneLine } from "../core/text.ts";
import type { Db } from "../db/database.ts";
import { bytesIn } from "../db/dialect.ts";
import { CLAIM_MINUTES, pendingIn } from "./claims.ts";
import { offered, takesClients } from "./offers.ts";
import { answeringClients } from "./presence.ts";

const PREVIEW_LENGTH = 120;
const LISTED = { forClient: 20, forOwner: 100 };
/** A push lands in a client's context unasked. `next-message` gives the whole text. */
const PUSHED_LENGTH = 20_000;

async function detailsOf(db: Db, inbound: Inbound) {
  const { id, channel, sender, subject, thread_id, created_at } = inbound;
  const [record] = await addedChannels(db, channel);
  const files = (await listFiles(db, [id])).map(({ id: file_id, message_id: _, ...file }) => ({ file_id, ...file }));
  const [first] = files;
  const image = files.find(({ mimeType }) => mimeType.startsWith("image/"));
  const meta: Record<string, string> = {
    message_id: id,
    ts: created_at,
    ...(first && {
      attachment_file_id: first.file_id,
      attachment_mime: first.mimeType,
      attachment_size: `${first.size}`,
    }),
    ...(files.length > 1 && { attachment_file_ids: files.map(({ file_id }) => file_id).join(",") }),
    ...(image && { image_file_id: image.file_id }),
    ...JSON.parse(inbound.extra_json),
    ...(subject && { subject }),
    source: record?.transport ?? "vault",
    channel,
    sender,
    thread: thread_id,
    note_id: id,
    inReplyTo: id,
  };
  return { meta, files };
}

export async function describeClaimed(db: Db, inbound: Inbound): Promise<AnswerOf<"next-message">> {
  const { agent } = await requireChannel(db, inbound.channel);
  const instructed = agent && (await withInstructions(db, agent, await loadThread(db, inbound.thread_id)));
  return {
    id: inbound.id,
    text: wordsOf(inbound),
    inReplyTo: inbound.id,
    systemPrompt: instructed?.systemPrompt ?? "",
    ...(await detailsOf(db, inbound)),
  };
}

export async function describePush(db: Db, inbound: Inbound): Promise<Push> {
  const { meta } = await detailsOf(db, inbound);
  const text = wordsOf(inbound);
  if (text.length > PUSHED_LENGTH) meta.truncated = "true";
  return { event: "message", data: { content: clip(text, PUSHED_LENGTH), meta, source: meta.source ?? "" } };
}

export async function describePending(db: Db, channel: string, limit = LISTED.forClient) {
  if (!(await takesClients(db, channel))) return { count: 0, items: [] };
  const { count } = await offered(db, channel, "pending")
    .select(({ fn }) => fn.countAll().as("count"))
    .executeTakeFirstOrThrow();
  const rows = await pendingIn(db, channel)
    .select(["id", bytesIn("text_json")])
    .limit(limit)
    .execute();
  const items = await loadBySize(rows, async (some) => {
    const these = pendingIn(db, channel)
      .select(COLUMNS)
      .where(
        "id",
        "in",
        some.map(({ id }) => id),
      );
    return (await these.execute()).map(describeQueued);
  });
  return { count: Number(count), items };
}

/** What is claimed, then the front of what waits. */
export async function describeQueue(db: Db, channel: string): Promise<{ pending: number; queue: QueuedMessage[] }> {
  const claimed = await offered(db, channel, "claimed")
    .select(COLUMNS)
    .orderBy("claimed_at")
    .limit(LISTED.forOwner)
    .execute();
  const { count, items } = await describePending(db, channel, LISTED.forOwner);
  return { pending: count, queue: [...claimed.map(describeQueued), ...items] };
}

/** The channels on which messages wait while no client is there to answer. */
export async function listUnattended(db: Db): Promise<Unattended[]> {
  const rows = await db
    .selectFrom("messages")
    .innerJoin("offers", "offers.message_id", "messages.id")
    .select(({ fn }) => ["channel", fn.countAll().as("messages"), fn.min("created_at").as("since")])
    .where("state", "=", "queued")
    .where("channel", "not in", answeringClients(db).clearSelect().select("channel"))
    .groupBy("channel")
    .orderBy("channel")
    .execute();
  const isOurs = await Array.fromAsync(rows, ({ channel }) => takesClients(db, channel));
  return rows.filter((_, at) => isOurs[at]).map((row) => ({ ...row, messages: Number(row.messages) }));
}

const COLUMNS = ["id", "thread_id", "sender", "created_at", "text_json", "claimed_at", "claimed_by"] as const;

type Queued = Pick<Inbound, "id" | "thread_id" | "sender" | "created_at" | "text_json"> &
  Record<"claimed_at" | "claimed_by", string | null>;

function describeQueued(row: Queued): QueuedMessage {
  const { id, thread_id, sender, created_at, claimed_at, claimed_by } = row;
  return {
    id,
    sender,
    threadId: thread_id,
    ts: created_at,
    preview: oneLine(textOf(row), PREVIEW_LENGTH) || "(files)",
    status: claimed_at ? "in-flight" : "pending",
    claimedBy: claimed_by ?? undefined,
    lapsesAt: claimed_at ? new Date(Date.parse(claimed_at) + CLAIM_MINUTES * 60_000).toISOString() : undefined,
  };
}
