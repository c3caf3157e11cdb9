import { hash, randomUUID } from "node:crypto";
import type { MessageStore } from "../conversations/message-store.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { listHolds } from "../conversations/overview.ts";
import { type Inbound, inboundInState, priorityOf, turnLane } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { type Audiences, FIRST_OWNER } from "../core/audience.ts";
import { OPEN_STATES } from "../core/message.ts";
import type { Credential } from "../core/ports/gateway.ts";
import { BEHIND, causeOf, type Reason, wordReason } from "../core/reasons.ts";
import { cached } from "../db/cache.ts";
import { type Db, type Row, type Tx, transact, upsert } from "../db/database.ts";
import type { Basics, Work } from "../queue/lanes.ts";

const FIRST_PROBE_MS = 10_000;
const LAST_PROBE_MS = 10 * 60_000;

/** Why work must wait. */
export interface Hold {
  /** What is at fault. All the work that depends on it waits together, and is told once. */
  scope: string;
  reason: Reason;
  /** When to look again. Absent: after a pause that grows with the hold's age. */
  until?: Date;
  /** Set when only an attempt can tell whether the cause has gone, so that until then no one makes one. */
  blocks?: boolean;
  /** What a chat is told in place of this hold's own episode and reason, where work waits for either of two. */
  told?: { episode: string; text: string };
}

export type HoldInForce = Hold & { until: Date; episode: string };

export const holdScope = {
  /** Replacing a credential changes its scope. Without `credential`, this is the prefix of all scopes of that name. */
  credential: (name: string, credential?: Credential) =>
    `credential:${name}:${credential ? hash("sha256", credential.secret + credential.url).slice(0, 8) : ""}`,
  /** One model, or one family of them, on a credential's scope. */
  model: (credentialScope: string, fault: "limit" | "outage", model: string) => `${credentialScope}:${fault}:${model}`,
  /** Each node has its own. Without `nodeId`, this is the prefix of the agent's scopes on all nodes. */
  sandbox: (agent: Pick<Agent, "definitionId">, nodeId = "") => `sandbox:${agent.definitionId}:${nodeId}`,
  worker: (agent: Agent) => `worker:${agent.definitionId}`,
  secret: (agent: Agent) => `secret:${agent.definitionId}`,
  budget: (agent?: Agent) => `budget:${agent?.definitionId ?? ""}`,
  personsBudget: (person: string) => `persons-budget:${person}`,
};

type Succeeded = { scopes: string[]; faultScopes: { outage: string }; startedAt: Date };

/** Whether a scope has been found at fault, and no turn has succeeded on it since. */
export async function isKnown(db: Db, scope: string): Promise<boolean> {
  return (await db.selectFrom("holds").select("scope").where("scope", "=", scope).executeTakeFirst()) !== undefined;
}

/** The holds on these scopes that are still in force, the first to end first. */
export async function holdsInForce(db: Db, scopes: string[]): Promise<HoldInForce[]> {
  const now = new Date().toISOString();
  const inForce = (await holdsOn(db, scopes)).filter(({ until }) => until > now);
  return inForce.map((row) => ({ ...episodeOf(row), scope: row.scope, blocks: true }));
}

async function holdsOn(db: Db, scopes: string[]): Promise<Row<"holds">[]> {
  const all = await cached(db, "holds", "", () => db.selectFrom("holds").selectAll().orderBy("until").execute());
  return all.filter(({ scope }) => scopes.includes(scope));
}

/** Notes that a scope is at fault. */
export async function recordHold(tx: Tx, hold: Hold): Promise<HoldInForce> {
  const { scope } = hold;
  const row = await tx.selectFrom("holds").selectAll().where("scope", "=", scope).executeTakeFirst();
  const old = row && episodeOf(row);
  const now = new Date();
  const { episode, reason, since, until } = continueEpisode(old, hold, now);
  const times = {
    since: since.toISOString(),
    until: (hold.blocks || until === old?.until ? until : now).toISOString(),
  };
  const columns = { ...times, episode, reason_json: JSON.stringify(reason) };
  await upsert(tx, "holds", { scope }, columns);
  return { ...hold, episode, reason, until };
}

/** A run of holds for one fault. A chat is told once for each. */
type Episode = { episode: string; reason: Reason; since: Date; until: Date };

function episodeOf({ episode, reason_json, since, until }: Row<"holds">): Episode {
  return { episode, reason: JSON.parse(reason_json), since: new Date(since), until: new Date(until) };
}

/** What a scope's episode is once a fault has been found there. */
export function continueEpisode(
  old: Episode | undefined,
  { reason, until }: Pick<Hold, "reason" | "until">,
  now: Date,
): Episode {
  // A program's own words for one fault, its `detail`, differ from one try to the next.
  const gist = (one: Reason) => JSON.stringify({ ...one, detail: "" });
  const isSameFault = old && (gist(old.reason) === gist(reason) || wordReason(old.reason) === wordReason(reason));
  const { episode, since } = isSameFault ? old : { episode: randomUUID(), since: now };
  const pauseMs = Math.min(Math.max((now.getTime() - since.getTime()) / 2, FIRST_PROBE_MS), LAST_PROBE_MS);
  const next = { episode, reason, since, until: until && until > now ? until : new Date(now.getTime() + pauseMs) };
  // An attempt that began before the hold may end after it, and must neither shorten it nor have it told again.
  const isCovered = old && old.until > now && next.until.getTime() - old.until.getTime() <= FIRST_PROBE_MS;
  return isCovered ? old : next;
}

interface HoldsDeps extends Basics<"db" | "lanes"> {
  messages: MessageStore;
  outbox: Outbox;
  /** The threads that are not held, and yet wait for something that the owner can change. */
  otherWaitingThreads(tx: Tx): Promise<{ thread_id: string }[]>;
}

export type Holds = ReturnType<typeof createHolds>;

/** Has messages wait while something that they need is at fault, and go on when it may be mended. */
export function createHolds({ db, lanes, messages, outbox, otherWaitingThreads }: HoldsDeps) {
  async function wakeHeld(tx: Tx): Promise<void> {
    const held = await tx.selectFrom("messages").select("thread_id").distinct().where("state", "=", "held").execute();
    for (const { thread_id } of [...held, ...(await otherWaitingThreads(tx))])
      await lanes.makeDue(tx, turnLane(thread_id));
  }

  return {
    list: (audiences: Audiences) => listHolds(db, audiences),

    /** Holds a message and all behind it. */
    async hold(tx: Tx, work: Work, inbound: Inbound, hold: Hold): Promise<void> {
      const { episode, reason, until } = await recordHold(tx, hold);
      for (const waiting of await inboundInState(tx, inbound.thread_id, ...OPEN_STATES).execute()) {
        if (waiting.state !== "held" || waiting.reason_json !== JSON.stringify(reason))
          await messages.changeState(tx, waiting, "hold", reason);
      }
      const told = hold.told ?? { episode, text: wordReason(reason) };
      const words = inbound.person === FIRST_OWNER ? told.text : `${causeOf(reason)} The owner has been told.`;
      await outbox.notify(
        tx,
        inbound,
        `hold:${told.episode}`,
        `${words} Messages wait, and will be answered in order.`,
      );
      // Others cannot mend the cause, and the owner may have no message of their own waiting.
      if (inbound.person !== FIRST_OWNER) await outbox.notifyOwner(tx, inbound, `hold:${told.episode}`, told.text);
      await lanes.defer(tx, work, until, inbound.commits ? undefined : priorityOf(inbound));
    },

    /**
     * Makes the held messages behind a running one `queued` again. It is called once the model has answered a call.
     * Any sooner, each failed probe would flip them all back and forth.
     */
    async showAsQueued(tx: Tx, threadId: string): Promise<void> {
      const held = await inboundInState(tx, threadId, "held").execute();
      if (held.length === 0 || !(await inboundInState(tx, threadId, "running").executeTakeFirst())) return;
      for (const inbound of held) await messages.changeState(tx, inbound, "queue", BEHIND);
    },

    /** A turn has succeeded, which ends the holds that were due when it began, and the outage of its model. */
    async lift(tx: Tx, { scopes, faultScopes, startedAt }: Succeeded): Promise<void> {
      const ended = (await holdsOn(tx, scopes))
        .filter(({ scope, until }) => until <= startedAt.toISOString() || scope === faultScopes.outage)
        .map(({ scope }) => scope);
      if (ended.length === 0) return;
      await tx.deleteFrom("holds").where("scope", "in", ended).execute();
      await wakeHeld(tx);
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

    /** Has held work look again, after the owner has changed a setting, a channel, or this credential or agent. */
    reconsider(changed: { credential?: string; definitionId?: string } = {}): Promise<void> {
      const { credential, definitionId } = changed;
      // Its holds are deleted, so that a chat is told again if the fault is still there.
      const mended = credential
        ? holdScope.credential(credential)
        : definitionId && holdScope.sandbox({ definitionId });
      return transact(db, async (tx) => {
        if (mended) await tx.deleteFrom("holds").where("scope", "like", `${mended}%`).execute();
        await wakeHeld(tx);
      });
    },
  };
}
