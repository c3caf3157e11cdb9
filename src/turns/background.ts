import { randomUUID } from "node:crypto";
import { routeChannel } from "../agents/routing.ts";
import type { Approvals } from "../approvals/approvals.ts";
import type { Enqueuer } from "../conversations/enqueue.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { addToSaid, type Replies } from "../conversations/replies.ts";
import {
  type Busy,
  busyThreads,
  findInbound,
  type Inbound,
  loadThread,
  type Selection,
  updateThread,
} from "../conversations/rows.ts";
import { EVERYONE } from "../core/audience.ts";
import type { Part } from "../core/message.ts";
import type { Answer, BackgroundState, TurnRunner } from "../core/ports/turn.ts";
import { type Tx, transact } from "../db/database.ts";
import type { Basics, Work } from "../queue/lanes.ts";
import { saveCheckpoint } from "./checkpoints.ts";

const LOST =
  "The agent's background work ended before it was finished, because its process was restarted. Ask again if you still need it.";

const UNREPORTED =
  "A background command has ended, and the agent was cut off while it looked at the outcome. Go on with that.";

interface BackgroundDeps extends Basics<"db" | "lanes"> {
  messages: MessageStore;
  outbox: Outbox;
  replies: Replies;
  enqueuer: Enqueuer;
  runner: TurnRunner;
  approvals: Approvals;
}

export type Background = ReturnType<typeof createBackground>;

/** Keeps track of the tasks that go on after a turn, so that they can be stopped and never end in silence. */
export function createBackground({
  db,
  lanes,
  messages,
  outbox,
  replies,
  enqueuer,
  runner,
  approvals,
}: BackgroundDeps) {
  async function forget(tx: Tx, { id }: Busy): Promise<void> {
    await updateThread(tx, id).set({ background_for: null }).execute();
    await approvals.withdrawAll(tx, id);
  }

  async function reportLost(tx: Tx, threads: Selection): Promise<void> {
    for (const thread of await busyThreads(tx, threads)) {
      await forget(tx, thread);
      // The message is gone if its thread is being deleted.
      const inbound = await findInbound(tx, thread.background_for);
      if (inbound) await outbox.notify(tx, inbound, randomUUID(), LOST);
    }
  }

  /** Queues a message that has Claude finish a report that was cut off, with the retries and holds of any turn. */
  async function askToGoOn(tx: Tx, inbound: Inbound, said: Part[]): Promise<void> {
    const {
      channel,
      audience,
      person,
      thread_id: threadId,
      answer_channel: answerChannel,
      origin_id: originId,
      hops,
    } = inbound;
    if (!(await routeChannel(tx, channel))) return void (await replies.post(tx, inbound, said, "background"));
    const from = { source: "background", sourceId: randomUUID(), author: "automation", sender: "background" } as const;
    const place = {
      channel,
      audience,
      person,
      threadId,
      answerChannel,
      cause: { originId, hops, noticeChannel: inbound.notice_channel },
    };
    const nudge = await enqueuer.enqueue(tx, { ...from, ...place, text: UNREPORTED });
    if (nudge) await addToSaid(tx, nudge, said);
  }

  return {
    reportLost,

    /** Commits a turn that the CLI began by itself, when a background command ended. */
    async commitReply(work: Work, { messageId, parts, isComplete }: Answer): Promise<void> {
      const inbound = await findInbound(db, messageId);
      const thread = inbound && (await loadThread(db, inbound.thread_id));
      const checkpoint =
        thread?.session_id &&
        (await runner.checkpoint(thread.id, { id: thread.session_id, bytes: thread.session_bytes }));
      await transact(db, async (tx) => {
        await lanes.finish(tx, work);
        if (!inbound) return;
        if (checkpoint) await saveCheckpoint(tx, inbound.thread_id, checkpoint);
        await (isComplete ? replies.post(tx, inbound, parts, "background") : askToGoOn(tx, inbound, parts));
        await messages.updateThreadNote(tx, inbound.thread_id);
      });
    },

    async track(tx: Tx, { id, thread_id }: Inbound, state: BackgroundState): Promise<void> {
      if (state === "lost") return reportLost(tx, { id: thread_id });
      await updateThread(tx, thread_id)
        .set({ background_for: state === "running" ? id : null })
        .execute();
    },

    /** Returns the ids of the messages whose background work this ends. */
    async stop(tx: Tx, threads: Selection): Promise<string[]> {
      const busy = await busyThreads(tx, threads);
      for (const thread of busy) {
        await forget(tx, thread);
        tx.afterCommit(() => void runner.retire({ threadId: thread.id }));
      }
      return busy.map((thread) => thread.background_for);
    },

    /** Reports as lost the background work of every thread for which `mayGoOn` is false, since its daemon has died. */
    sweep: (mayGoOn: (tx: Tx, threadId: string) => Promise<boolean>): Promise<void> =>
      transact(db, async (tx) => {
        for (const { id } of await busyThreads(tx, { audiences: EVERYONE }))
          if (!(await mayGoOn(tx, id))) await reportLost(tx, { id });
      }),
  };
}
