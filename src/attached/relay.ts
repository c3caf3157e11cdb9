import { randomUUID } from "node:crypto";
import { requireChannel } from "../agents/routing.ts";
import {
  type Approval,
  type Approvals,
  addressRequest,
  draftApproval,
  pendingApprovals,
  promptOf,
} from "../approvals/approvals.ts";
import type { Incoming } from "../conversations/enqueue.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import type { Command } from "../core/commands.ts";
import { TandemError } from "../core/errors.ts";
import { TANDEM } from "../core/message.ts";
import type { AnswerOf, PermissionRequest } from "../core/ports/attached.ts";
import type { Bus } from "../core/ports/bus.ts";
import { QUESTION_TOOL } from "../core/tools.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { lastClaimedBy } from "./claims.ts";
import type { Poster } from "./poster.ts";
import type { Caller } from "./presence.ts";

/** A client does not say when a request was answered in its terminal, so old ones pile up. Beyond this, the oldest go. */
const MAX_WAITING = 20;

interface RelayDeps {
  db: Db;
  approvals: Approvals;
  poster: Poster;
}

/** Turns a client's permission prompt into an ordinary approval, so that it shows wherever approvals do. */
export function createRelay({ db, approvals, poster }: RelayDeps) {
  /** It is asked where the message that the client works on came from. Without one, it is a message of its own. */
  async function ask(tx: Tx, caller: Caller, call: { tool: string; input_json: string }): Promise<string> {
    const { channel } = caller;
    const { agent } = await requireChannel(tx, channel);
    const claimed = await lastClaimedBy(tx, caller);
    const inbound = claimed === "several chats" ? undefined : claimed;
    const approval = await draftApproval(tx, {
      ...call,
      agent: agent?.name ?? channel,
      definition_id: null,
      message_id: inbound?.id ?? randomUUID(),
      ...(inbound
        ? await addressRequest(tx, inbound, agent, call.tool)
        : { channel, audience: FIRST_OWNER, approver: FIRST_OWNER }),
    });
    if (!inbound) {
      const notice = { id: approval.message_id, key: `approval:${approval.id}`, sender: TANDEM };
      await poster.store(tx, channel, { ...notice, text: promptOf(approval) });
    }
    await approvals.put(tx, approval);
    return approval.id;
  }

  return async function relay(caller: Caller, request: PermissionRequest): Promise<AnswerOf<"permission">> {
    const { request_id, tool_name: tool, description, input_preview } = request;
    if (tool === QUESTION_TOOL) {
      throw new TandemError("invalid_request", `${tool} takes words, not a yes or a no. Ask with a reply instead.`);
    }
    const { channel, session = null } = caller;
    const input_json = JSON.stringify({ description, input_preview });
    const id = await transact(db, async (tx) => {
      const waiting = await pendingApprovals(tx)
        .innerJoin("relays", "relays.approval_id", "approvals.id")
        .select(["session", "request_id"])
        .where("relays.channel", "=", channel)
        .execute();
      const same = waiting.find((other) => other.session === session && other.request_id === request_id);
      if (same?.tool === tool && same.input_json === input_json) return same.id;
      const dropped = same ?? waiting.at(-MAX_WAITING);
      if (dropped) await approvals.expire(tx, dropped.id);
      // The verdict on an earlier request of this name must never pass for the verdict on this one.
      await tx
        .deleteFrom("relays")
        .where((row) => row.and({ channel, request_id }))
        .where((row) => row.or([row("session", "is", null), row("session", "=", session ?? "")]))
        .execute();
      const approval_id = await ask(tx, caller, { tool, input_json });
      await tx.insertInto("relays").values({ approval_id, channel, session, request_id }).execute();
      return approval_id;
    });
    return { id, sent: [id] };
  };
}

/** `yes abcde` or `no abcde` as a command, while a client waits on a request of that name. */
export async function typedVerdict(db: Db, { channel, text }: Incoming): Promise<Command | undefined> {
  const [, word, name] = /^\s*(y|yes|n|no)\s+([a-km-z]{5})\s*$/i.exec(text)?.map((part) => part.toLowerCase()) ?? [];
  if (!name) return undefined;
  const approval = await pendingApprovals(db)
    .innerJoin("relays", "relays.approval_id", "approvals.id")
    .where("approvals.channel", "=", channel)
    .where("request_id", "=", name)
    .executeTakeFirst();
  return approval && { name: word?.startsWith("y") ? "allow" : "deny", argument: approval.id };
}

/**
 * The answers to a client's recent requests, and to those that named no client. A request that ran out has none:
 * the prompt is still open in the client's terminal.
 */
export async function verdictsFor(db: Db, { channel, session = "" }: Caller) {
  const rows = await db
    .selectFrom("approvals")
    .innerJoin("relays", "relays.approval_id", "approvals.id")
    .select(["approval_id", "request_id", "state"])
    .where("relays.channel", "=", channel)
    .where((row) => row.or([row("session", "is", null), row("session", "=", session)]))
    .where("state", "in", ["allowed", "denied"])
    .where("expires_at", ">", new Date(Date.now() - 3600_000).toISOString())
    .orderBy("created_at")
    .execute();
  return rows.map(({ state, ...ids }) => ({ ...ids, behavior: state === "allowed" ? "allow" : "deny" }) as const);
}

/** Has the client that relayed a request fetch its verdict. */
export async function announceVerdict(tx: Tx, bus: Bus, { id }: Approval): Promise<void> {
  const relay = await tx.selectFrom("relays").select("channel").where("approval_id", "=", id).executeTakeFirst();
  if (relay) tx.afterCommit(() => bus.publish("attached", relay.channel, null));
}
