import { hash, randomUUID } from "node:crypto";
import { parkedThreads } from "../attached/offers.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { type Inbound, inboundInState, priorityOf, turnLane } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import type { Credential } from "../core/ports/gateway.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import type { Lanes, Work } from "../queue/lanes.ts";

const FIRST_PROBE_MS = 10_000;
const LAST_PROBE_MS = 10 * 60_000;

/** Why work must wait. */
export interface Hold {
  /** What is at fault. All the work that depends on it waits together, and is told once. */
  scope: string;
  reason: string;
  /** When to look again. Absent: after a pause that grows with the hold's age. */
  until?: Date;
  /** Set when only an attempt can tell whether the cause has gone, so that until then no one makes one. */
  blocks?: boolean;
  /** What a chat is told in place of this hold's own episode and reason, where work waits for either of two. */
  told?: { episode: string; reason: string };
}

export type HoldInForce = Hold & { until: Date; episode: string };

export const holdScope = {
  /** A replaced credential has another scope, however it was replaced. Without one, this is the start of them all. */
  credential: (name: string, credential?: Credential) =>
    `credential:${name}:${credential ? hash("sha256", credential.secret + credential.url).slice(0, 8) : ""}`,
  /** One model, or one family of them, on a credential's scope. */
  model: (credentialScope: string, fault: "limit" | "outage", model: string) => `${credentialScope}:${fault}:${model}`,
  /** A sandbox is one node's. Without a node, this is the start of them all. */
  sandbox: (agent: Pick<Agent, "definitionId">, nodeId = "") => `sandbox:${agent.definitionId}:${nodeId}`,
  worker: (agent: Agent) => `worker:${agent.definitionId}`,
  secret: (agent: Agent) => `secret:${agent.definitionId}`,
  budget: (agent?: Agent) => `budget:${agent?.definitionId ?? ""}`,
};

type Succeeded = { scopes: string[]; faultScopes: { outage: string }; startedAt: Date };

/** Whether a scope has been found at fault, and no turn has succeeded on it since. */
export async function isKnown(db: Db, scope: string): Promise<boolean> {
  return (await db.selectFrom("holds").select("scope").where("scope", "=", scope).executeTakeFirst()) !== undefined;
}

export type Holds = ReturnType<typeof createHolds>;

export function createHolds({ db, outbox, lanes }: { db: Db; outbox: Outbox; lanes: Lanes }) {
  /** Has every held or parked thread look again at whether it can go on. */
  async function wakeHeld(tx: Tx): Promise<void> {
    const threads = await tx
      .selectFrom("messages")
      .select("thread_id")
      .where("state", "=", "held")
      .union(parkedThreads(tx))
      .execute();
    for (const { thread_id } of threads) await lanes.makeDue(tx, turnLane(thread_id));
  }

  /** Notes that a scope is at fault, and gives the episode that this belongs to and the time to look again. */
  async function note(tx: Tx, hold: Hold): Promise<{ episode: string; until: Date }> {
    const now = new Date();
    const { scope, reason } = hold;
    const old = await tx.selectFrom("holds").selectAll().where("scope", "=", scope).executeTakeFirst();
    const { episode, since } = old?.reason === reason ? old : { episode: randomUUID(), since: now.toISOString() };
    const until = lookAgainAt(hold.until, new Date(since), now);
    const row = { episode, reason, since, until: (hold.blocks ? until : now).toISOString() };
    await tx
      .insertInto("holds")
      .values({ scope, ...row })
      .onConflict((conflict) => conflict.column("scope").doUpdateSet(row))
      .execute();
    return { episode, until };
  }

  return {
    note,

    /** The holds on these scopes that are still in force, the first to end first. */
    async blocking(tx: Tx, scopes: string[]): Promise<HoldInForce[]> {
      const rows = await tx
        .selectFrom("holds")
        .select(["scope", "reason", "episode", "until"])
        .where("scope", "in", scopes)
        .where("until", ">", new Date().toISOString())
        .orderBy("until")
        .execute();
      return rows.map((row) => ({ ...row, until: new Date(row.until), blocks: true }));
    },

    /** Holds a message and all behind it. */
    async place(tx: Tx, work: Work, inbound: Inbound, hold: Hold): Promise<void> {
      const { reason } = hold;
      const { episode, until } = await note(tx, hold);
      for (const waiting of await inboundInState(tx, inbound.thread_id, "queued", "running", "held").execute()) {
        if (waiting.state !== "held" || waiting.reason !== reason) await outbox.setState(tx, waiting, "held", reason);
      }
      const told = hold.told ?? { episode, reason };
      const text = `${told.reason} Messages wait, and will be answered in order.`;
      await outbox.notify(tx, inbound, `hold:${told.episode}`, text);
      await lanes.defer(tx, work, until, inbound.begun ? undefined : priorityOf(inbound));
    },

    /** A turn has succeeded, which ends the holds that were due when it began, and the outage of its model. */
    async lift(tx: Tx, { scopes, faultScopes, startedAt }: Succeeded): Promise<void> {
      const { numDeletedRows } = await tx
        .deleteFrom("holds")
        .where("scope", "in", scopes)
        .where((row) => row.or([row("until", "<=", startedAt.toISOString()), row("scope", "=", faultScopes.outage)]))
        .executeTakeFirstOrThrow();
      if (numDeletedRows > 0) await wakeHeld(tx);
    },

    /** Has held work try once more, unless it waits for a known, later time. Nobody is told again of a cause that is still there. */
    probeAll(): Promise<void> {
      return transact(db, async (tx) => {
        const nextProbe = new Date(Date.now() + LAST_PROBE_MS).toISOString();
        await tx
          .updateTable("holds")
          .set({ until: new Date().toISOString() })
          .where("until", "<=", nextProbe)
          .execute();
        await wakeHeld(tx);
      });
    },

    /** The owner has changed something. `mended` starts the scopes whose fault may be gone; a new one there is news again. */
    reconsider(mended?: string): Promise<void> {
      return transact(db, async (tx) => {
        if (mended) await tx.deleteFrom("holds").where("scope", "like", `${mended}%`).execute();
        await wakeHeld(tx);
      });
    },
  };
}

/**
 * Shows what waits behind a running message as queued again. That is for when the model has answered it:
 * any sooner, each failed probe would flip them all back and forth.
 */
export async function showAsQueued(tx: Tx, outbox: Outbox, threadId: string): Promise<void> {
  const held = await inboundInState(tx, threadId, "held").execute();
  if (held.length === 0 || !(await inboundInState(tx, threadId, "running").executeTakeFirst())) return;
  for (const inbound of held) await outbox.setState(tx, inbound, "queued");
}

function lookAgainAt(until: Date | undefined, since: Date, now: Date): Date {
  if (until && until > now) return until;
  const age = now.getTime() - since.getTime();
  return new Date(now.getTime() + Math.min(Math.max(age / 2, FIRST_PROBE_MS), LAST_PROBE_MS));
}
