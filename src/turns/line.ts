import { setImmediate } from "node:timers/promises";
import { type Expression, sql } from "kysely";
import { chatOfThread } from "../conversations/chats.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import type { Outbox } from "../conversations/outbox.ts";
import {
  findInbound,
  type InboundHeader,
  reasonOf,
  selectHeaders,
  threadScope,
  turnLane,
} from "../conversations/rows.ts";
import { type Reason, wordReason } from "../core/reasons.ts";
import { type Db, startsWith, type Tx } from "../db/database.ts";
import { lock } from "../db/scope.ts";
import { transactIn } from "../db/scoped-writes.ts";
import type { Basics } from "../queue/lanes.ts";
import type { Occupancy } from "../queue/places.ts";
import { type Claim, type LastServed, nextInLine } from "./fair-share.ts";
import type { Placement } from "./placement.ts";

const EXPLAINED_AT_ONCE = 50;
const CROWDED_FOR_MS = 5000;
/** A transport's chat shows no states, so it gets a notice: after this long a wait, and at most once in `NOTICE_EVERY_MS`. */
const NOTICE_AFTER_MS = 3000;
const NOTICE_EVERY_MS = 10 * 60_000;

interface LineDeps extends Basics<"db" | "log"> {
  messages: MessageStore;
  outbox: Outbox;
  placement: Placement;
}

export type TurnLine = ReturnType<typeof createTurnLine>;

/**
 * The threads that wait for one of this node's places. The line is read from the lanes each time that a place comes
 * free, so it is the same on every node and after a restart.
 */
export function createTurnLine({ db, log, messages, outbox, placement }: LineDeps) {
  const served = new Map<string, number>();
  let turns = 0;
  let crowdedAt = -Infinity;
  const lastServed: LastServed = ({ person, agent }) =>
    served.get(agent === undefined ? person : `${person}/${agent}`) ?? 0;

  /** The first work of each lane that is due, and that this node could take. */
  function waitingHeads({ busy }: Occupancy, counts: Expression<boolean>) {
    const { takingTurns, alive } = placement.otherNodes();
    const isOn = (nodeIds: string[]) =>
      sql<boolean>`work.lane in (select lane from placements where node_id in (${sql.join(["", ...nodeIds])}))`;
    return heads(db, counts)
      .where("work.due_at", "<=", new Date().toISOString())
      .where("work.lane", "not in", ["", ...busy])
      .$if(alive.length > 0, (query) =>
        query
          .where(({ not }) => not(isOn(takingTurns)))
          .where((row) => row.or([row("state", "is distinct from", "running"), row.not(isOn(alive))])),
      );
  }

  async function explainOne(tx: Tx, inbound: InboundHeader, reason: Reason): Promise<void> {
    await messages.changeState(tx, inbound, "queue", reason);
    await placement.letGoIfNew(tx, inbound);
    if (inbound.author !== "person" || (await chatOfThread(tx, inbound.channel, inbound.thread_id)) === undefined)
      return;
    const tell = () => tellChat(inbound).catch((err) => log.warn({ err }, "a chat was not told of its wait"));
    tx.afterCommit(() => setTimeout(tell, NOTICE_AFTER_MS).unref());
  }

  const tellChat = ({ id, thread_id }: InboundHeader) =>
    transactIn(db, threadScope(thread_id), async (tx) => {
      const inbound = await findInbound(tx, id);
      const reason = inbound && reasonOf(inbound);
      if (!inbound || reason?.code !== "no-place") return;
      await outbox.notify(tx, inbound, `no-place:${Math.floor(Date.now() / NOTICE_EVERY_MS)}`, wordReason(reason));
    });

  return {
    noteTurn({ person, definition_id }: InboundHeader): void {
      served.set(person, ++turns).set(`${person}/${definition_id ?? ""}`, turns);
    },

    /** Whether messages have just had to wait for places. */
    isCrowded: () => performance.now() - crowdedAt < CROWDED_FOR_MS,

    async next(occupancy: Occupancy): Promise<string | undefined> {
      const oldestOfEach = waitingHeads(occupancy, IS_NOT_WARM_UP)
        .select(({ fn }) => fn.min("work.id").as("id"))
        .groupBy(["person", "definition_id", "author"]);
      const rows = await withMessages(db)
        .select(["work.lane", "person", "definition_id", "author"])
        .where("work.id", "in", oldestOfEach)
        .orderBy("work.id")
        .execute();
      if (rows.some(({ person }) => person !== null)) crowdedAt = performance.now();
      // What is no message, such as a reset, takes only a moment.
      const quick = rows.find(({ person }) => person === null);
      if (quick || rows.length < 2) return (quick ?? rows[0])?.lane;
      const holding = await heads(db, IS_NOT_WARM_UP)
        .select(["work.lane", "person", "definition_id", "author"])
        .where("work.lane", "in", ["", ...occupancy.holders])
        .execute();
      return nextInLine(rows.map(claimOf), holding.map(claimOf), lastServed)?.lane;
    },

    /** Gives each message that waits for a place that reason. */
    async explain(occupancy: Occupancy): Promise<void> {
      const reason: Reason = { code: "no-place", places: occupancy.count };
      const found = await waitingHeads(occupancy, IS_MESSAGE)
        .select(["work.id", "work.lane"])
        .where(isUnexplained)
        .orderBy("work.id")
        .execute();
      while (found.length > 0) {
        const batch = found.splice(0, EXPLAINED_AT_ONCE);
        const ids = batch.map(({ id }) => id);
        await transactIn(db, threadScope(), async (tx) => {
          await lock(tx, ...batch.map(({ lane }) => lane));
          const stillSo = withMessages(tx).select("messages.id").where("work.id", "in", ids).where(isUnexplained);
          for (const inbound of await selectHeaders(tx).where("id", "in", stillSo).execute())
            await explainOne(tx, inbound, reason);
        });
        await setImmediate();
      }
    },
  };
}

/** Queued, not yet taken (which counts as a failure), not offered to a client, and not yet marked `no-place`. */
const isUnexplained = sql<boolean>`state = 'queued' and work.failures = 0
  and coalesce(reason_json, '') not like '{"code":"no-place"%'
  and not exists (select 1 from offers where offers.message_id = messages.id)`;

const withMessages = (db: Db) =>
  db
    .selectFrom("work")
    .leftJoin("messages", "messages.id", "work.key")
    .leftJoin("turns", "turns.message_id", "messages.id");

/** Warm-ups do not count in the line. */
const IS_NOT_WARM_UP = sql<boolean>`first.payload_json not like '{"warm"%'`;
const IS_MESSAGE = sql<boolean>`first.payload_json like '{"messageId"%'`;

/** The first work that `counts` in each thread's lane, with its message if it is one. */
function heads(db: Db, counts: Expression<boolean>) {
  return withMessages(db)
    .where(startsWith("work.lane", turnLane("")))
    .where("work.id", "=", ({ selectFrom }) =>
      selectFrom("work as first")
        .select("first.id")
        .whereRef("first.lane", "=", "work.lane")
        .where(counts)
        .orderBy("first.priority")
        .orderBy("first.id")
        .limit(1),
    );
}

type Head = { lane: string } & Record<"person" | "definition_id" | "author", string | null>;

function claimOf({ lane, person, definition_id, author }: Head): Claim & { lane: string } {
  return {
    lane,
    person: person ?? "",
    agent: definition_id ?? "",
    isJob: author === "schedule" || author === "automation",
  };
}
