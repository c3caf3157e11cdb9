import { claimedIds } from "../attached/offer-rows.ts";
import type { Offers } from "../attached/offers.ts";
import type { Placement } from "../cluster/placement.ts";
import type { Outbox } from "../conversations/outbox.ts";
import {
  type Inbound,
  inboundInState,
  loadInbound,
  loadThread,
  updateThread,
  updateTurn,
} from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { TANDEM } from "../core/message.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Db, Tx } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import type { Row } from "../db/tables/work.ts";
import type { Lanes, Work } from "../queue/lanes.ts";
import type { Background } from "./background.ts";
import { resetSession, sessionOf } from "./checkpoints.ts";
import type { Attempt, Committer } from "./commit.ts";
import type { Preflight } from "./preflight.ts";
import { inputFor, withInstructions } from "./prompt.ts";
import { SESSION_LOST } from "./recover.ts";

export interface BeginDeps {
  db: Db;
  lanes: Lanes;
  outbox: Outbox;
  credentials: Credentials;
  preflight: Preflight;
  offers: Offers;
  background: Background;
  committer: Committer;
  placement: Placement;
}

export type Begin = ReturnType<typeof createBegin>;

/** Marks a message as running and gathers what its turn needs, or deals with it at once if it needs no Claude now. */
export function createBegin({
  db,
  lanes,
  outbox,
  credentials,
  preflight,
  offers,
  background,
  committer,
  placement,
}: BeginDeps) {
  async function withoutClaude(tx: Tx, work: Work, inbound: Inbound, thread: Row<"threads">): Promise<boolean> {
    const reply = (text: string) =>
      committer.end(tx, work, inbound, { state: "answered", reply: text, sender: TANDEM });
    if (inbound.stop !== null) {
      await committer.end(tx, work, inbound, { state: "stopped", reason: inbound.stop });
    } else if (inbound.task === "reset") {
      await background.stop(tx, { id: thread.id });
      await resetSession(tx, thread.id, inbound.seq);
      await reply("A new session begins. The agent remembers nothing from before.");
    } else if (inbound.task === "compact" && thread.session_bytes === 0) {
      await reply("There is no session to compact yet.");
    } else {
      return false;
    }
    return true;
  }

  /** A session is private to the definition that had it, even when another takes over its name or its channel. */
  async function assignAgent(tx: Tx, thread: Row<"threads">, agent: Agent, inbound: Inbound): Promise<Row<"threads">> {
    if (thread.definition_id !== agent.definitionId) await resetSession(tx, thread.id, inbound.seq - 1);
    return updateThread(tx, thread.id)
      .set({ agent: agent.name, definition_id: agent.definitionId, status: "working" })
      .returningAll()
      .executeTakeFirstOrThrow();
  }

  return async function begin(tx: Tx, work: Work, messageId: string): Promise<Attempt | undefined> {
    await lanes.confirm(tx, work);
    const found = await loadInbound(tx, messageId);
    // Already answered: the daemon died while this message's turn served later ones.
    if (found.state === "answered") return void (await lanes.finish(tx, work));
    const before = await loadThread(tx, found.thread_id);
    // A crash leaves the messages that were steering a turn marked as running.
    const others = inboundInState(tx, found.thread_id, "running").where("id", "!=", found.id);
    for (const other of await others.where("id", "not in", claimedIds(tx)).execute()) {
      await outbox.setState(tx, other, "queued");
    }
    if (await withoutClaude(tx, work, found, before)) return undefined;
    const ready = await preflight(tx, found);
    if (!("agent" in ready)) return void (await committer.block(tx, work, found, ready));

    await offers.withdraw(tx, found);
    const thread = await assignAgent(tx, before, ready.agent, found);
    const isLost = thread.session_id !== null && thread.session_bytes === 0;
    const progress = {
      cut: found.state === "running" ? 1 : found.cut,
      rollover: isLost ? SESSION_LOST : found.rollover,
    };
    const inbound = { ...found, ...progress };
    await updateTurn(tx, inbound.id).set(progress).execute();
    await outbox.setState(tx, inbound, "running");
    await outbox.deliver(tx, { threadId: thread.id });

    const { agent, fallback, model } = ready;
    if (fallback) {
      const text = `${fallback.reason} Meanwhile ${agent.name} goes on with ${model}.`;
      await outbox.notify(tx, inbound, `fallback:${fallback.episode}`, text);
      await outbox.record(tx, inbound, { kind: "warning", text });
    }

    if (found.begun && found.progress_id !== null && found.author === "person") {
      const text = `${agent.name} was interrupted, which ended any subagents that were still at work. It goes on, and is told to start them again.`;
      await outbox.notify(tx, inbound, `subagents:${found.progress_id}`, text);
    }

    const session = sessionOf(db, thread, { fresh: inbound.rollover !== null });
    const start = { resumed: session.bytes > 0, moved: await placement.hasMoved(tx, thread.id) };
    const { input, told } = await inputFor(tx, inbound, thread, agent, start);
    const request = {
      session,
      input,
      agent: await withInstructions(tx, agent, thread),
      env: await credentials.variablesOf(tx, agent),
      deadlineMs: (await readSettings(tx)).turnTimeoutSeconds * 1000,
    };
    const remoteServers = await credentials.remoteServersOf(tx, agent);
    return { ...ready, work, inbound, request, told, remoteServers, startedAt: new Date() };
  };
}
