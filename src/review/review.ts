import { randomUUID } from "node:crypto";
import { chatKey } from "../conversations/chats.ts";
import type { Conclude } from "../conversations/conclude.ts";
import { isOpen } from "../conversations/message-state.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { type Inbound, loadInbound, loadThread, selectInbound, textOf } from "../conversations/rows.ts";
import { markExchangeUnseen, markUnseen } from "../conversations/unseen.ts";
import { branchOf } from "../core/checkout.ts";
import { hasCode, TandemError } from "../core/errors.ts";
import type { StoredEvent } from "../core/events.ts";
import { TANDEM } from "../core/message.ts";
import type { Applied, Commit, Pushed, Reverted, Undone } from "../core/ports/changes.ts";
import { oneLine } from "../core/text.ts";
import { HARMLESS_TOOLS, OUR_TOOLS, QUESTION_TOOL, SETUP_TOOL } from "../core/tools.ts";
import type { Credentials } from "../credentials/credentials.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import type { Lanes, Work } from "../queue/lanes.ts";
import type { VaultCallers } from "../vault/callers.ts";
import type { ThreadFiles } from "./thread-files.ts";
import {
  describeApplied,
  describeChanges,
  describeDiscarded,
  describePushed,
  describeUndone,
  NO_CHANGES,
} from "./words.ts";

/** The tools that leave nothing behind but what an undo takes back. */
const UNDOABLE_TOOLS = [
  ...[...HARMLESS_TOOLS, QUESTION_TOOL, "Edit", "Write", "NotebookEdit", "Skill", "WebSearch", "WebFetch", SETUP_TOOL],
  ...["create-note", "update-note", "delete-note", "delete-tag"].map((tool) => `${OUR_TOOLS}__${tool}`),
];

interface ReviewDeps {
  db: Db;
  lanes: Lanes;
  files: ThreadFiles;
  outbox: Outbox;
  conclude: Conclude;
  credentials: Pick<Credentials, "pushAuthorization">;
  undoNotes: VaultCallers["undoForPerson"];
}

export type Review = ReturnType<typeof createReview>;

/** Shows, applies, pushes, discards and undoes what a thread has changed. Its chat and its agent are told of each. */
export function createReview({ db, lanes, files, outbox, conclude, credentials, undoNotes }: ReviewDeps) {
  const latestIn = (from: Db, threadId: string) =>
    selectInbound(from).where("thread_id", "=", threadId).orderBy("seq", "desc").limit(1);

  async function tell(tx: Tx, threadId: string, text: string): Promise<void> {
    const latest = await latestIn(tx, threadId).executeTakeFirst();
    const notice = latest && (await outbox.notify(tx, latest, randomUUID(), text));
    if (notice) await markUnseen(tx, notice.id, await loadThread(tx, threadId));
  }

  /** A commit is named after the thread, or after the latest request in a thread that has only its chat's name. */
  async function commitFor(threadId: string, { message, revision }: Partial<Commit>): Promise<Commit> {
    const { title, key } = await loadThread(db, threadId);
    const isChat = key === "" || key.startsWith(chatKey(""));
    const asked = isChat
      ? await latestIn(db, threadId).where("undo_state", "=", "standing").executeTakeFirst()
      : undefined;
    return { revision, message: message ?? oneLine((asked && textOf(asked)) || title, 72) };
  }

  /** Each step can be repeated, and the turn counts as undone only once `finish` has stored that. */
  async function undo(
    threadId: string,
    person: string,
    finish: (tx: Tx, text: string) => Promise<void>,
  ): Promise<Undone> {
    const turn = await latestIn(db, threadId).where("undo_state", "=", "standing").executeTakeFirst();
    if (!turn) throw new TandemError("conflict", "There is nothing to undo in this thread.");
    const { messageIds, ...reverted } = await files.ask(threadId, "undo", { messageId: turn.id });
    const notes = await Array.fromAsync(messageIds.toReversed(), (id) => undoNotes(id, person));
    const undone: Undone = {
      messageId: turn.id,
      files: reverted,
      notes: {
        restored: notes.reduce((sum, { restored }) => sum + restored, 0),
        left: notes.flatMap(({ left }) => left.map(({ path, id, reason }) => ({ path: path ?? id, reason }))),
      },
      lastingTools: await lastingToolsOf(messageIds),
    };
    await transact(db, async (tx) => {
      await tx.updateTable("turns").set({ undo_state: "undone" }).where("message_id", "in", messageIds).execute();
      await finish(tx, describeUndone(textOf(turn), undone));
    });
    return undone;
  }

  async function lastingToolsOf(messageIds: string[]): Promise<string[]> {
    const rows = await db.selectFrom("events").select("event_json").where("message_id", "in", messageIds).execute();
    const events: StoredEvent[] = rows.map(({ event_json }) => JSON.parse(event_json));
    return [
      ...new Set(
        events.flatMap((event) => (event.kind === "tool" && !UNDOABLE_TOOLS.includes(event.tool) ? event.tool : [])),
      ),
    ];
  }

  return {
    list: (threadId: string, which: { messageId?: string; path?: string; withHostDiffs: boolean }) =>
      files.ask(threadId, "list", which),

    /** The answer to `/diff`. */
    describe: async (threadId: string | undefined): Promise<string> =>
      threadId === undefined
        ? NO_CHANGES
        : files
            .ask(threadId, "list", { withHostDiffs: false })
            .then((changes) => describeChanges(threadId, changes), inWords),

    async apply(threadId: string, { force, ...options }: Partial<Commit> & { force?: boolean }): Promise<Applied> {
      const applied = await files.ask(threadId, "apply", { ...(await commitFor(threadId, options)), force });
      await transact(db, (tx) => tell(tx, threadId, describeApplied(applied)));
      return applied;
    },

    async push(threadId: string, options: Partial<Commit>): Promise<Pushed> {
      const [agent, url] = [await files.agentOf(threadId), await files.ask(threadId, "pushUrl", {})];
      const authorization =
        agent && (await credentials.pushAuthorization({ agent, threadId, url, branch: branchOf(threadId) }));
      const pushed = await files.ask(threadId, "push", { ...(await commitFor(threadId, options)), authorization });
      await transact(db, (tx) => tell(tx, threadId, describePushed(pushed)));
      return pushed;
    },

    async discard(threadId: string): Promise<Reverted> {
      const { place, ...reverted } = await files.ask(threadId, "discard", {});
      await transact(db, (tx) => tell(tx, threadId, describeDiscarded(reverted, place === "checkout")));
      return reverted;
    },

    undo: (threadId: string, person: string) => undo(threadId, person, (tx, text) => tell(tx, threadId, text)),

    /** Answers `/undo`, which has reached the front of its thread's lane. */
    async answerUndo(work: Work, inbound: Inbound): Promise<void> {
      async function answer(tx: Tx, reply: string): Promise<void> {
        await lanes.confirm(tx, work);
        const now = await loadInbound(tx, inbound.id);
        if (!isOpen(now)) return tell(tx, inbound.thread_id, reply);
        await conclude(tx, now, { event: "answer", reply, sender: TANDEM });
        await markExchangeUnseen(tx, inbound.id, await loadThread(tx, inbound.thread_id));
      }
      await undo(inbound.thread_id, inbound.person, answer).catch((error) =>
        transact(db, (tx) => answer(tx, inWords(error))),
      );
    },

    /** What deleting a thread would lose, in words. */
    unapplied: (threadId: string): Promise<string | undefined> =>
      files.ask(threadId, "unapplied", {}).catch(async (error) => {
        if (!hasCode(error, "not_running")) throw error;
        return (await files.agentOf(threadId))?.checkout === "per-thread"
          ? "a checkout on a node that is down"
          : undefined;
      }),
  };
}

/** A fault that a person can act on is the answer to their command. */
function inWords(error: unknown): string {
  if (error instanceof TandemError) return error.message;
  throw error;
}
