import { type Approval, pendingApprovals } from "../approvals/approvals.ts";
import { dispatch } from "../conversations/chats.ts";
import { noticeOf } from "../conversations/notices.ts";
import { botOf } from "../conversations/outbox.ts";
import { findInbound, findMessage, findThread, textOf } from "../conversations/rows.ts";
import { alertLane, isUnread, listUnread, placeShowing } from "../conversations/unread.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { withoutShellCommands } from "../core/commands.ts";
import type { PushNews } from "../core/push-news.ts";
import { oneLine } from "../core/text.ts";
import { QUESTION_TOOL } from "../core/tools.ts";
import type { Db, Row, Tx } from "../db/database.ts";
import { transactIn } from "../db/scoped-writes.ts";
import { readSettings } from "../db/settings.ts";
import { type Basics, backoffMs, WORK_SCOPE, workerOf } from "../queue/lanes.ts";
import type { Push } from "./push.ts";

const MOST_TRIES = 4;
/** Someone may have left a page open and walked away, so a request that was shown there is sent after this long. */
const REMINDER_MS = 2 * 60_000;
const LIFE_MS = 24 * 3600_000;
/** With the title and the path, this fits the 3,993 bytes of a push in any script. */
const BODY_LENGTH = 300;

interface Alert extends PushNews {
  message: Row<"messages">;
  request?: Approval;
}

/** The worker that tells a person of what they have not read: by push, or else in their chat app. */
export function createAlertWorker({
  db,
  lanes,
  push,
  publicUrl,
}: Basics<"db" | "lanes"> & { push: Push; publicUrl?: URL }) {
  /** Passes on a request in full, to be answered there. For an answer it only says that there is one, so that the chat app's service does not get it. */
  async function tellInChat(tx: Tx, { message, request, title, body, path }: Alert, about: string): Promise<void> {
    const { id, audience, in_reply_to } = message;
    const chosen = audience === FIRST_OWNER ? (await readSettings(tx)).noticeChannel : null;
    const bot = await botOf(tx, audience, chosen ?? undefined);
    if (!bot) return;
    if (request) {
      await tx.updateTable("approvals").set({ also_in: bot.name }).where("id", "=", request.id).execute();
      return void (await dispatch(tx, lanes, bot.name, { chat: bot.party, messageId: id, about }));
    }
    const isNotice = noticeOf(message) !== undefined;
    // A schedule says by itself where its answers go.
    if (!isNotice && !(await findInbound(tx, in_reply_to ?? ""))?.from_app) return;
    const words = isNotice ? `${title}. ${body}` : `${message.channel} has answered you in the web chat.`;
    const text = publicUrl ? `${words}\n\n${new URL(`app/${path}`, publicUrl)}` : words;
    await dispatch(tx, lanes, bot.name, { chat: bot.party, text, isForAdmitted: true });
  }

  return workerOf(alertLane, {
    concurrency: 4,
    maxAttempts: 3,
    giveUp: (tx, work) => lanes.finish(tx, work),

    async run(work) {
      const { about, tries = 0, isReminder } = work.payload;
      async function again(tx: Tx, changes: Partial<typeof work.payload>, inMs: number): Promise<void> {
        await lanes.revise(tx, work, { ...work.payload, ...changes });
        await lanes.defer(tx, work, new Date(Date.now() + inMs));
      }
      const alert = await alertFor(db, work.owner);
      if (!alert || !(isReminder || (await isUnread(db, alert.message))))
        return transactIn(db, WORK_SCOPE, (tx) =>
          alert?.request ? again(tx, { isReminder: true }, REMINDER_MS) : lanes.finish(tx, work),
        );
      const { message, request, ...news } = alert;
      const unread = (await listUnread(db, message.audience)).length;
      const until = new Date(request?.expires_at ?? Date.now() + LIFE_MS);
      const outcomes = await push.send({ person: message.audience }, { ...news, unread }, until);
      await transactIn(db, WORK_SCOPE, async (tx) => {
        const isTaken = outcomes.includes("taken");
        if (!isTaken && outcomes.includes("down") && tries + 1 < MOST_TRIES)
          return again(tx, { tries: tries + 1 }, backoffMs(tries + 1));
        await lanes.finish(tx, work);
        if (!isTaken) await tellInChat(tx, alert, about);
      });
    },
  });
}

/** Undefined once the message has been deleted, or its request decided. */
async function alertFor(db: Db, messageId: string): Promise<Alert | undefined> {
  const message = await findMessage(db, messageId);
  const thread = message && (await findThread(db, message.thread_id));
  if (!message || !thread) return undefined;
  const { channel, threadId } = placeShowing(message, thread);
  const path = `chat/${channel}${threadId ? `?thread=${threadId}` : ""}`;
  const alert = (title: string, body: string) => ({
    message,
    path,
    title: oneLine(title, 100),
    body: oneLine(body, BODY_LENGTH),
  });

  const notice = noticeOf(message);
  if (!notice) return alert(threadId ? `${channel}: ${thread.title}` : channel, textOf(message) || "A file has come.");
  if (notice.kind !== "approval") {
    const title = notice.kind === "hold" ? `Messages to ${channel} are held` : `A message to ${channel} got no answer`;
    return alert(title, withoutShellCommands(textOf(message)));
  }
  const request = await pendingApprovals(db).where("id", "=", notice.id).executeTakeFirst();
  if (!request) return undefined;
  const { agent, tool } = request;
  const input = JSON.parse(request.input_json);
  if (tool === QUESTION_TOOL)
    return { ...alert(`${agent} has a question`, String(input.questions?.[0]?.question ?? "")), request };
  const gist = Object.values(input).find((value) => typeof value === "string");
  return { ...alert(`${agent} asks to use ${tool}`, gist ?? ""), request };
}
