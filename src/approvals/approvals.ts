import { randomInt } from "node:crypto";
import type { MessageStore } from "../conversations/message-store.ts";
import { noticeChannelOf, type Outbox, ownersChannel } from "../conversations/outbox.ts";
import { findInbound, type Inbound, turnLane } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { type Audiences, FIRST_OWNER, isGroup } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { ApprovalState } from "../core/events.ts";
import { OPEN_STATES } from "../core/message.ts";
import { waitUntil } from "../core/ports/bus.ts";
import type { ReadFile, ToolRequest, Verdict } from "../core/ports/turn.ts";
import { clip, oneLine } from "../core/text.ts";
import { QUESTION_TOOL } from "../core/tools.ts";
import { within } from "../db/audience.ts";
import { isKnownEmpty } from "../db/cache.ts";
import { type Db, type Row, type Tx, transact } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import { findPerson } from "../people/people.ts";
import type { Basics } from "../queue/lanes.ts";
import { coversAll, isAllowedBy, rulesFor } from "./always.ts";
import { diffOf } from "./edits.ts";
import { byQuestion, readAnswers, wordRequest } from "./questions.ts";

export type Approval = Row<"approvals">;

export type Decision =
  /** `reason` goes to the agent with a denial. */
  | { decision: "allow" | "always" | "deny"; byOwner?: boolean; reason?: string }
  /** As typed in a chat, where a number or a letter may stand for an option. */
  | { decision: "answer"; text: string }
  /** One for each question, to be taken as they are. */
  | { decision: "answer"; answers: string[] };

/** Easy to type on a phone, and without the `l` that reads as a 1. */
const ID_LETTERS = "abcdefghijkmnopqrstuvwxyz";

const REMINDER_LENGTH = 50_000;

interface ApprovalsDeps extends Basics<"db" | "lanes" | "bus"> {
  messages: MessageStore;
  outbox: Outbox;
  /** Told of each request that has been answered or has run out. */
  onClosed(tx: Tx, approval: Approval): Promise<void>;
}

export type Approvals = ReturnType<typeof createApprovals>;

/** Puts tool calls and Claude's questions to a person. A request outlives a restart, and is not asked twice. */
export function createApprovals({ db, lanes, bus, messages, outbox, onClosed }: ApprovalsDeps) {
  /** The requests that a process on this machine is waiting for. */
  const awaited = new Set<string>();

  async function announce(tx: Tx, approval: Approval): Promise<void> {
    const { id, tool, state } = approval;
    const inbound = await findInbound(tx, approval.message_id);
    // An attached client may also ask between messages.
    if (!inbound) return;
    await messages.record(tx, inbound, {
      kind: "approval",
      id,
      tool,
      state,
      prompt: promptOf(approval),
      relayed: isRelayed(approval) || undefined,
      onlyOnce: !alwaysRules(approval) || undefined,
      always: alwaysRules(approval),
    });
    // A parked turn has no process to hear of this.
    if (state !== "pending" && inbound.state === "queued" && !isRelayed(approval))
      await lanes.makeDue(tx, turnLane(inbound.thread_id));
    if (state !== "pending") return tx.afterCommit(() => bus.publish("approval", id, null));
    if (approval.audience === inbound.audience)
      return void (await outbox.notify(tx, inbound, `approval:${id}`, promptOf(approval)));
    await outbox.notifyOwner(tx, inbound, `approval:${id}`, promptOf(approval));
    await outbox.notify(tx, inbound, `forwarded:${id}`, `${approval.agent} waits for the owner to allow ${tool}.`);
  }

  /** The request that an interrupted attempt made for this very call, or else a new one. */
  async function open(tx: Tx, inbound: Inbound, agent: Agent, request: ToolRequest, diff?: string): Promise<Approval> {
    const { tool, input, isAskedByRule } = request;
    const call = { message_id: inbound.id, tool: oneLine(tool, 200), input_json: JSON.stringify(input) };
    const earlier = await tx
      .selectFrom("approvals")
      .selectAll()
      .where((row) => row.and({ ...call, spent: 0 }))
      .execute();
    const unclaimed = earlier.find(({ id, state }) => !awaited.has(id) && state !== "expired");
    if (unclaimed) return unclaimed;
    const asker = {
      agent: agent.name,
      definition_id: agent.definitionId,
      ...(await addressRequest(tx, inbound, agent, tool)),
    };
    const rules = isAskedByRule || tool === QUESTION_TOOL ? undefined : rulesFor(request);
    return put(tx, {
      ...(await draftApproval(tx, { ...call, ...asker })),
      by_rule: isAskedByRule ? 1 : 0,
      always_json: rules ? JSON.stringify(rules) : null,
      diff_json: diff ? JSON.stringify(diff) : null,
    });
  }

  async function put(tx: Tx, approval: Approval): Promise<Approval> {
    await tx.insertInto("approvals").values(approval).execute();
    await announce(tx, approval);
    return approval;
  }

  async function close(
    tx: Tx,
    id: string,
    state: ApprovalState,
    { by = null, answer }: { by?: string | null; answer?: Record<string, string> | string } = {},
  ): Promise<void> {
    const closed = await tx
      .updateTable("approvals")
      .set({ state, decided_by: by, answer_json: answer ? JSON.stringify(answer) : null })
      .where((row) => row.and({ id, state: "pending" }))
      .returningAll()
      .executeTakeFirst();
    if (!closed) return;
    await announce(tx, closed);
    await onClosed(tx, closed);
  }

  /** Stores an agent's rules, and allows those of its waiting calls that would now not have asked. */
  async function allowForGood(tx: Tx, definition_id: string, rules: string[], by: string): Promise<void> {
    await tx
      .insertInto("allowed_tools")
      .values(rules.map((tool) => ({ definition_id, tool })))
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const allowed = await allowedTools(tx, { definitionId: definition_id });
    for (const waiting of await pendingApprovals(tx).where("definition_id", "=", definition_id).execute()) {
      const needed = alwaysRules(waiting);
      if (needed && coversAll(allowed, needed)) await close(tx, waiting.id, "allowed", { by });
    }
  }

  /** Resolves when the request has been answered or has run out. Rejects if the asker goes first. */
  async function outcomeOf({ id, expires_at }: Approval, signal: AbortSignal): Promise<void> {
    const stillPending = () => pendingApprovals(db).where("id", "=", id).executeTakeFirst();
    const wait = { topic: "approval", key: id, signal, timeoutMs: Date.parse(expires_at) - Date.now() } as const;
    // A look that fails is followed by another when the database is back.
    await waitUntil(bus, wait, async () => !(await stillPending().catch(() => true)));
    signal.throwIfAborted();
  }

  return {
    put,
    /** Each with the name of the person that its agent works for. */
    pending: (audiences: Audiences) =>
      pendingApprovals(db)
        .leftJoin("messages", "messages.id", "approvals.message_id")
        .leftJoin("people", "people.id", "messages.person")
        .clearSelect()
        .selectAll("approvals")
        .select(["people.name as person", "messages.thread_id as askingThread"])
        .where(within(audiences, "approvals.audience"))
        .execute(),
    allowedTools: (agent: Agent) => allowedTools(db, agent),

    /** Takes back an "always". Says whether there was one. */
    async askAgain({ definitionId }: Agent, tool: string): Promise<boolean> {
      const allowed = db.deleteFrom("allowed_tools").where((row) => row.and({ definition_id: definitionId, tool }));
      return (await allowed.executeTakeFirstOrThrow()).numDeletedRows > 0;
    },

    expire: (tx: Tx, id: string) => close(tx, id, "expired"),

    /** Asks a person about a tool call, unless the agent may make it unasked. What `onWait` gives lasts for the wait. */
    async ask(
      inbound: Inbound,
      agent: Agent,
      request: ToolRequest,
      readFile: ReadFile,
      signal: AbortSignal,
      onWait: () => Disposable[],
    ): Promise<Verdict> {
      if (!(await needsPerson(db, agent, request))) return { allow: true, input: request.input };
      const diff = await diffOf(request, readFile);
      using claim = new DisposableStack();
      const asked = await transact(db, async (tx) => {
        const approval = await open(tx, inbound, agent, request, diff);
        awaited.add(approval.id);
        claim.defer(() => awaited.delete(approval.id));
        return approval;
      });
      {
        using wait = new DisposableStack();
        if (asked.state === "pending") for (const one of onWait()) wait.use(one);
        await outcomeOf(asked, signal);
      }
      const { state, answer_json } = await transact(db, async (tx) => {
        await close(tx, asked.id, "expired");
        return tx
          .updateTable("approvals")
          .set({ spent: 1 })
          .where("id", "=", asked.id)
          .returningAll()
          .executeTakeFirstOrThrow();
      });
      const decider = asked.audience === inbound.audience ? "person" : "owner";
      if (state === "denied")
        return {
          allow: false,
          reason: `The ${decider} denied this${answer_json ? `, and says: ${JSON.parse(answer_json)}` : "."}`,
        };
      if (state !== "allowed") return { allow: false, reason: "Nobody answered in time, which counts as denied." };
      return { allow: true, input: { ...request.input, ...(answer_json && { answers: JSON.parse(answer_json) }) } };
    },

    async answer(tx: Tx, approval: Approval, decision: Decision, by: string): Promise<void> {
      const { id, definition_id } = approval;
      if (decision.decision === "deny") return close(tx, id, "denied", { by, answer: decision.reason });
      if (!fits(approval, decision)) {
        const fix =
          decision.decision === "answer" ? "is a tool call. Allow or deny it" : "is a question. Answer it in words";
        throw new TandemError("invalid_request", `Request ${id} ${fix}.`);
      }
      const refusal = decision.decision === "always" && refusalOfAlways(approval, decision);
      if (refusal) throw refusal;
      if (decision.decision === "answer") {
        const input = JSON.parse(approval.input_json);
        const answers = "text" in decision ? readAnswers(input, decision.text) : decision.answers;
        return close(tx, id, "allowed", { by, answer: byQuestion(input, answers) });
      }
      await close(tx, id, "allowed", { by });
      if (decision.decision === "always" && definition_id !== null)
        await allowForGood(tx, definition_id, alwaysRules(approval) ?? [], by);
    },

    /** A thread's process has gone: takes back the requests that no further attempt will ask again. */
    async withdrawAll(tx: Tx, threadId: string): Promise<void> {
      const ended = tx
        .selectFrom("messages")
        .select("id")
        .where("thread_id", "=", threadId)
        .where("state", "not in", OPEN_STATES);
      for (const { id } of await pendingApprovals(tx).where("message_id", "in", ended).execute())
        await close(tx, id, "expired");
    },

    /** A message has ended: takes back its requests, but for those of background work that is still waiting. */
    async withdraw(tx: Tx, messageId: string): Promise<void> {
      if (await isNonePending(tx)) return;
      const pending = await pendingApprovals(tx).where("message_id", "=", messageId).execute();
      for (const { id } of pending) if (!awaited.has(id)) await close(tx, id, "expired");
    },
  };
}

type Address = Pick<Approval, "channel" | "audience" | "approver">;

/** Who decides on a call, and where they are asked. A question is always for whoever the agent is talking to. */
export async function addressRequest(
  db: Db,
  inbound: Inbound,
  agent: Agent | undefined,
  tool: string,
): Promise<Address> {
  const { audience, person } = inbound;
  const isOwners =
    agent?.approver === "owner" && tool !== QUESTION_TOOL && (await findPerson(db, person))?.role !== "owner";
  return isOwners
    ? { channel: await ownersChannel(db, inbound), audience: FIRST_OWNER, approver: FIRST_OWNER }
    : { channel: await noticeChannelOf(db, inbound), audience, approver: person };
}

export const NOT_LISTED = "Only a person whom the owner has allowed by name can answer that.";
export const NOT_THE_APPROVER = "Only the person who asked, or the owner, can answer that.";

/** Whether someone who is shown a request may decide it. A question is open to all of them, as is a call that a guest in a group has caused. */
export function mayDecide(
  { approver, tool }: Approval,
  { person, byOwner = false }: { person: string; byOwner?: boolean },
): boolean {
  return tool === QUESTION_TOOL || person === approver || person === FIRST_OWNER || byOwner || isGroup(approver);
}

/** A new request, not stored yet. */
export async function draftApproval(
  db: Db,
  request: Pick<Approval, "message_id" | "definition_id" | "agent" | "tool" | "input_json"> & Address,
): Promise<Approval> {
  const { approvalTimeoutSeconds } = await readSettings(db);
  return {
    ...request,
    id: Array.from({ length: 7 }, () => ID_LETTERS[randomInt(ID_LETTERS.length)]).join(""),
    state: "pending",
    answer_json: null,
    spent: 0,
    by_rule: 0,
    always_json: null,
    diff_json: null,
    also_in: null,
    decided_by: null,
    created_at: new Date().toISOString(),
    expires_at: new Date(Date.now() + approvalTimeoutSeconds * 1000).toISOString(),
  };
}

/** Whether an attached client asked it, and not one of Tandem's own turns. */
export const isRelayed = ({ definition_id }: Approval) => definition_id === null;

/** The rules that "always" would store. Undefined if the request can only be allowed once. */
export const alwaysRules = ({ always_json }: Approval): string[] | undefined =>
  JSON.parse(always_json ?? "null") ?? undefined;

export const diffIn = ({ diff_json }: Approval): string | undefined => JSON.parse(diff_json ?? "null") ?? undefined;

/** The oldest first. */
export function pendingApprovals(db: Db) {
  return db
    .selectFrom("approvals")
    .selectAll()
    .where("approvals.state", "=", "pending")
    .where("expires_at", ">", new Date().toISOString())
    .orderBy("approvals.created_at");
}

/** Tells Claude of the calls that an interrupted attempt had put to a person, so that it gets their verdicts. */
export async function remindOfRequests(db: Db, messageId: string): Promise<string[]> {
  const requests = await db
    .selectFrom("approvals")
    .select(["tool", "input_json"])
    .where((row) => row.and({ message_id: messageId, spent: 0 }))
    .where("state", "!=", "expired")
    .orderBy("created_at")
    .execute();
  return requests.map(
    ({ tool, input_json }) =>
      `Your call of ${tool} was waiting for the person when you were interrupted, which was no refusal. To get their answer, make it again with exactly this input: ${clip(input_json, REMINDER_LENGTH)}`,
  );
}

export function promptOf(approval: Approval): string {
  const { agent, id, tool, input_json } = approval;
  return wordRequest(
    agent,
    id,
    { tool, input: JSON.parse(input_json) },
    { always: alwaysRules(approval), diff: diffIn(approval) },
  );
}

/** Why this request cannot be allowed for good by this person, if it cannot. */
export function refusalOfAlways(approval: Approval, { byOwner }: { byOwner?: boolean }): TandemError | undefined {
  const { id } = approval;
  if (isRelayed(approval)) {
    const cause = `Request ${id} is from an attached session, which keeps its own rules`;
    return new TandemError("invalid_request", `${cause}. Allow it once, or choose "always" in that session.`);
  }
  if (approval.by_rule) {
    const cause = `A rule in "askBefore" or in a project's .claude settings asks about request ${id}`;
    return new TandemError("invalid_request", `${cause}. Allow it once, or remove that rule.`);
  }
  if (!alwaysRules(approval)) {
    const cause = `No narrow rule describes all that request ${id} would do`;
    return new TandemError("invalid_request", `${cause}. Allow it once: \`/allow ${id}\`.`);
  }
  if (byOwner) return undefined;
  return new TandemError("forbidden", `Only the owner can allow a call for good. Allow it once: \`/allow ${id}\`.`);
}

/** A question takes words, a tool call takes a yes, and both take a no. */
export function fits(approval: Approval, { decision }: Decision): boolean {
  return decision === "deny" || (approval.tool === QUESTION_TOOL) === (decision === "answer");
}

async function allowedTools(db: Db, { definitionId }: Pick<Agent, "definitionId">): Promise<string[]> {
  const rows = await db
    .selectFrom("allowed_tools")
    .select("tool")
    .where("definition_id", "=", definitionId)
    .orderBy("tool")
    .execute();
  return rows.map((row) => row.tool);
}

async function needsPerson(db: Db, agent: Agent, request: ToolRequest): Promise<boolean> {
  if (request.tool === QUESTION_TOOL || request.isAskedByRule) return true;
  return agent.permissions === "ask" && !isAllowedBy(await allowedTools(db, agent), request);
}

export const isNonePending = (db: Db) =>
  isKnownEmpty(db, "approvals", () => db.selectFrom("approvals").where("state", "=", "pending"));
