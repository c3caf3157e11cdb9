import { type Routing, requireChannel } from "../agents/routing.ts";
import { type Answering, askedOf, NOT_WAITING } from "../approvals/answering.ts";
import { type Approvals, fits, refusalOfAlways } from "../approvals/approvals.ts";
import { isAttached, NOT_OUR_SESSION } from "../attached/offers.ts";
import { typedVerdict } from "../attached/relay.ts";
import { dayOf, spentOn } from "../budgets/spend.ts";
import { type Agent, contextLimitOf } from "../core/agent.ts";
import { TANDEM } from "../core/message.ts";
import type { Bus } from "../core/ports/bus.ts";
import { dollars, oneLine } from "../core/text.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { busyThreads } from "../turns/background.ts";
import { type Command, HELP, parseCommand } from "./commands.ts";
import type { Conclude } from "./conclude.ts";
import { type Control, openMessages } from "./control.ts";
import { type Enqueuer, findAccepted, type Incoming, namedThread } from "./enqueue.ts";
import { describeThread } from "./history.ts";
import { loadThread, type Selection, textOf } from "./rows.ts";

const TASKS = { steer: "steer", new: "reset", compact: "compact" } as const;

export interface AcceptDeps {
  db: Db;
  bus: Bus;
  enqueuer: Enqueuer;
  control: Control;
  approvals: Approvals;
  answering: Answering;
  conclude: Conclude;
}

export type Accept = ReturnType<typeof createAccept>;

/** The front door for every transport. Once it resolves, the message is stored and will get an answer or a reason. */
export function createAccept({ db, bus, enqueuer, control, approvals, answering, conclude }: AcceptDeps) {
  async function fromPerson(tx: Tx, incoming: Incoming): Promise<unknown> {
    const routing = await requireChannel(tx, incoming.channel);
    const named = (await namedThread(tx, incoming, routing))?.id;
    const hasFiles = Boolean(incoming.files?.length);
    const command = hasFiles ? undefined : (parseCommand(incoming.text) ?? (await typedVerdict(tx, incoming)));
    const place = { threadId: named, isOnlyThread: routing.agent?.mode !== "multi-threaded" };
    if (!command) {
      const isAsked = (await askedOf(tx, incoming)).length > 0 || incoming.answers !== undefined;
      if (isAsked && !hasFiles && (await answering.takeMessage(tx, incoming, place))) return;
      const queued = await enqueuer.enqueue(tx, incoming);
      return isAsked && queued && answering.explainWait(tx, queued);
    }

    // A command that names no thread is about the channel, and goes into its latest thread.
    const isNamed = [named, incoming.subject, incoming.chat].some((name) => name !== undefined);
    const placed = { ...incoming, threadId: isNamed ? named : await latestThread(tx, incoming.channel) };
    if (
      ((command.name === "new" || command.name === "compact") && !isAttached(routing)) ||
      (command.name === "steer" && command.argument.trim())
    ) {
      const inbound = await enqueuer.enqueue(tx, placed, TASKS[command.name]);
      return inbound && tx.afterCommit(() => bus.publish("control", inbound.thread_id, null));
    }
    const threads = isNamed ? { id: named ?? "" } : { channel: incoming.channel };
    const reply = await obey(tx, command, threads, placed, routing);
    const inbound = await enqueuer.store(tx, placed);
    return inbound && conclude(tx, inbound, { state: "answered", reply, sender: TANDEM });
  }

  /** Carries out a command that does not wait its turn, and says how it went. */
  async function obey(tx: Tx, { name, argument }: Command, threads: Selection, from: Incoming, routing: Routing) {
    switch (name) {
      case "stop":
        return (await control.stop(tx, threads)).length > 0 ? "Stopped." : "Nothing is running.";
      case "status":
        return statusOf(tx, threads, routing, from.threadId);
      case "allow":
      case "always":
      case "deny": {
        if (from.mayApprove === false) return "Only a person whom the owner has allowed by name can answer that.";
        const candidates = (await askedOf(tx, from)).filter(
          (one) => fits(one, { decision: name }) && ["", one.id].includes(argument.toLowerCase()),
        );
        const [approval] = candidates;
        if (!approval) return NOT_WAITING;
        if (candidates.length > 1)
          return `Several requests are waiting. Name one: ${candidates.map(({ id }) => id).join(", ")}.`;
        const refusal = name === "always" && refusalOfAlways(approval, from);
        if (refusal) return refusal.message;
        await approvals.answer(tx, approval, { decision: name, byOwner: from.byOwner });
        return {
          allow: "Allowed.",
          always: `Allowed. ${approval.agent} may use ${approval.tool} from now on.`,
          deny: "Denied.",
        }[name];
      }
      case "new":
      case "compact":
        return NOT_OUR_SESSION;
      default:
        return HELP;
    }
  }

  return (incoming: Incoming): Promise<{ id: string; threadId: string }> =>
    transact(db, async (tx) => {
      if (!(await findAccepted(tx, incoming))) {
        // Only people give commands and verdicts. The same words from an agent or a schedule are plain text.
        await (incoming.author === "person" ? fromPerson(tx, incoming) : enqueuer.enqueue(tx, incoming));
      }
      const accepted = await findAccepted(tx, incoming);
      if (!accepted) throw new Error(`Message id ${incoming.id} belongs to another message`);
      return { id: accepted.id, threadId: accepted.thread_id };
    });
}

async function latestThread(tx: Tx, channel: string): Promise<string | undefined> {
  const running = (await openMessages(tx, { channel })).findLast(({ state }) => state === "running");
  const latest = tx
    .selectFrom("messages")
    .select("thread_id")
    .where("channel", "=", channel)
    .where("direction", "=", "inbound");
  return (running ?? (await latest.orderBy("seq", "desc").limit(1).executeTakeFirst()))?.thread_id;
}

async function statusOf(tx: Tx, threads: Selection, routing: Routing, threadId?: string): Promise<string> {
  const { agent } = routing;
  const open = await openMessages(tx, threads);
  const running = open.filter(({ state }) => state === "running");
  const reasons = new Set(open.flatMap(({ state, reason }) => (state === "held" && reason ? [reason] : [])));
  const spent = agent && (await spentOn(tx, { day: dayOf(new Date()), definition_id: agent.definitionId }));
  const budget = agent?.dailyBudgetUsd === undefined ? "" : ` of ${dollars(agent.dailyBudgetUsd)}`;
  return [
    agent && !isAttached(routing)
      ? `Agent: ${agent.name} (${agent.model ?? "default model"})`
      : "An attached session answers this channel.",
    ...(running.length > 0
      ? running.map((inbound) => `Running: ${oneLine(textOf(inbound), 80)}`)
      : ["No turn is running."]),
    ...((await busyThreads(tx, threads)).length > 0 ? ["Background work is going on. `/stop` ends it."] : []),
    `Waiting: ${open.length - running.length}`,
    ...[...reasons].map((reason) => `Held: ${reason}`),
    ...(agent && !isAttached(routing) ? [await contextOf(tx, agent, threadId)] : []),
    `Spent today: ${dollars(spent ?? 0)}${budget}`,
  ]
    .map((line) => `- ${line}`)
    .join("\n");
}

async function contextOf(tx: Tx, agent: Agent, threadId?: string): Promise<string> {
  const tokens = (threadId && describeThread(await loadThread(tx, threadId)).context?.tokens) || 0;
  const limit = contextLimitOf(agent);
  const [used, most] = [tokens, limit].map((count) => count.toLocaleString("en"));
  return `Context: ${used} of ${most} tokens (${Math.ceil((100 * tokens) / limit)}%)`;
}
