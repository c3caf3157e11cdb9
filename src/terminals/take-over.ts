import { addAbortListener } from "node:events";
import type { Outbox } from "../conversations/outbox.ts";
import {
  inboundInState,
  isDeleted,
  loadThread,
  reasonOf,
  threadIds,
  turnLane,
  updateThread,
} from "../conversations/rows.ts";
import { messageOf, TandemError } from "../core/errors.ts";
import { type Reason, wordReason } from "../core/reasons.ts";
import { type Row, type Tx, transact } from "../db/database.ts";
import type { Basics, Work } from "../queue/lanes.ts";
import { saveCheckpoint } from "../turns/checkpoints.ts";
import type { Placement } from "../turns/placement.ts";
import { type KeepDeps, keepMessages } from "./keep-messages.ts";
import { everySecond, type HeldThread } from "./program.ts";
import type { Terminal } from "./terminal.ts";

const KEY = "take-over:";
const TAKEN_OVER: Reason = { code: "taken-over" };
/** How often the lane asks whether its terminal is still there, should a release have failed. */
const RECHECK_MS = 60_000;

type SessionState = Pick<Row<"threads">, "session_id" | "session_bytes">;

interface TakeOverDeps extends Basics<"db" | "lanes">, KeepDeps {
  outbox: Outbox;
  placement: Placement;
}

export type TakeOvers = ReturnType<typeof createTakeOvers>;

/**
 * Lends a thread's lane to a terminal. The take-over's work stays at the lane's front as work that is not yet due:
 * all behind it waits, and it has none of the places in which turns run.
 */
export function createTakeOvers(deps: TakeOverDeps) {
  const { db, lanes, messages, outbox, placement } = deps;
  /** By terminal, the way to tell it that the lane is its own. */
  const claims = new Map<string, () => void>();

  async function release(tx: Tx, threadId: string, terminalId: string): Promise<void> {
    await lanes.cancel(tx, turnLane(threadId), KEY + terminalId);
    for (const held of await inboundInState(tx, threadId, "held").execute())
      if (reasonOf(held)?.code === TAKEN_OVER.code) await messages.changeState(tx, held, "queue");
  }

  async function explainWait(tx: Tx, terminalId: string, threadId: string): Promise<void> {
    const text = `${wordReason(TAKEN_OVER)} Messages wait, and will be answered in order.`;
    for (const queued of await inboundInState(tx, threadId, "queued").execute()) {
      await messages.changeState(tx, queued, "hold", TAKEN_OVER);
      await outbox.notify(tx, queued, KEY + terminalId, text);
    }
  }

  /** Runs `use` once the thread's running turn has ended, and lets the lane go on afterwards. */
  async function hold(terminal: Terminal, use: (thread: HeldThread) => Promise<void>): Promise<void> {
    const { id, threadId = "", signal } = terminal;
    const lane = turnLane(threadId);
    const granted = Promise.withResolvers<void>();
    /** The session as this terminal last knew it. Absent while it waits. */
    let session: SessionState | undefined;

    /** A reset or a deletion does not pass through the lane, and must not be written over. */
    async function confirm(tx: Tx): Promise<void> {
      const now = await tx.selectFrom("threads").selectAll().where("id", "=", threadId).executeTakeFirst();
      if (!now || isDeleted(now)) throw new TandemError("not_found", "The thread was deleted.");
      const place = tx
        .selectFrom("work")
        .select("id")
        .where((row) => row.and({ lane, key: KEY + id }));
      if (!(await place.executeTakeFirst())) throw new TandemError("conflict", "The thread has moved to another node.");
      if (session && (now.session_id !== session.session_id || now.session_bytes !== session.session_bytes)) {
        throw new TandemError("conflict", "The thread was given a new session.");
      }
    }

    const commit: HeldThread["commit"] = (checkpoint) =>
      transact(db, async (tx) => {
        await confirm(tx);
        await saveCheckpoint(tx, threadId, checkpoint);
        await updateThread(tx, threadId).set({ last_turn_at: new Date().toISOString() }).execute();
        const thread = await loadThread(tx, threadId);
        await keepMessages(tx, deps, thread, checkpoint.said);
        session = thread;
      });

    const attend = () =>
      transact(db, async (tx) => {
        await confirm(tx);
        if (session && claims.has(id)) await explainWait(tx, id, threadId);
      });

    await using lent = new AsyncDisposableStack();
    lent.defer(() =>
      transact(db, async (tx) => {
        claims.delete(id);
        await release(tx, threadId, id);
        if (session && (await threadIds(tx, { id: threadId }).executeTakeFirst()))
          await messages.updateThreadNote(tx, threadId);
      }),
    );
    lent.use(addAbortListener(signal, () => granted.resolve()));
    claims.set(id, granted.resolve);
    terminal.setState("waiting");
    await transact(db, async (tx) => {
      await placement.moveHere(tx, threadId);
      await lanes.add(tx, lane, { takeOver: id }, { key: KEY + id, priority: -1 });
    });
    void everySecond(signal, attend).catch((error) => terminal.end(messageOf(error)));

    await granted.promise;
    if (signal.aborted) return;
    const row = await loadThread(db, threadId);
    if (row.definition_id !== terminal.agent.definitionId) return terminal.end("Another agent has the thread now.");
    session = row;
    terminal.setState("starting");
    await use({ row, commit });
  }

  return {
    hold,

    /** The take-over has reached the front of its lane. */
    handOver: (work: Work, terminalId: string): Promise<void> =>
      transact(db, async (tx) => {
        const grant = claims.get(terminalId);
        if (!grant) return release(tx, work.owner, terminalId);
        await lanes.defer(tx, work, new Date(Date.now() + RECHECK_MS));
        tx.afterCommit(grant);
      }),

    /** Frees the threads whose terminals died with their daemon. */
    sweep: (): Promise<void> =>
      transact(db, async (tx) => {
        const left = await tx.selectFrom("work").select("lane").where("key", "like", `${KEY}%`).execute();
        for (const { lane } of left) await lanes.makeDue(tx, lane);
      }),
  };
}
