import { type Routing, requireChannel } from "../agents/routing.ts";
import { dayOf, spentOn } from "../budgets/spend.ts";
import { only } from "../core/audience.ts";
import { type Command, HELP, parseCommand } from "../core/commands.ts";
import { TANDEM } from "../core/message.ts";
import type { Person } from "../core/person.ts";
import { describeReason } from "../core/reasons.ts";
import { oneLine, spentOf } from "../core/text.ts";
import { within } from "../db/audience.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { leaveScope } from "../db/scope.ts";
import { transactIn } from "../db/scoped-writes.ts";
import { requirePerson } from "../people/people.ts";
import type { Lanes } from "../queue/lanes.ts";
import { type Choosable, obeyChoice } from "./choices.ts";
import type { Conclude } from "./conclude.ts";
import type { Control } from "./control.ts";
import { type Enqueuer, findAccepted, type Incoming } from "./enqueue.ts";
import type { ResponderFor } from "./responder.ts";
import {
  busyThreads,
  type Inbound,
  loadInbound,
  loadThread,
  MESSAGE_NOT_DELETED,
  openMessages,
  type Selection,
  textOf,
  threadScope,
} from "./rows.ts";
import { namedThread } from "./threads.ts";

/** The commands that wait their turn in the thread's lane, like any message. */
const TASKS = { steer: "steer", new: "reset", compact: "compact", undo: "undo" } as const;

/** Takes people's answers to the approvals and questions that wait for them. */
interface Answers {
  /** Reads a verdict that is typed without a slash. */
  readVerdict(tx: Tx, incoming: Incoming): Promise<Command | undefined>;
  /** Carries out `/allow`, `/always` or `/deny`, and says how it went. */
  takeVerdict(tx: Tx, verdict: "allow" | "always" | "deny", argument: string, from: Incoming): Promise<string>;
  /** Deals with a message that is written while a request waits. False if none does. */
  takeMessage(tx: Tx, incoming: Incoming, routing: Routing): Promise<boolean>;
}

interface AcceptDeps {
  db: Db;
  lanes: Lanes;
  enqueuer: Enqueuer;
  conclude: Conclude;
  answers: Answers;
  responderFor: ResponderFor;
  control: Control;
  describePreviews(tx: Tx, threadId: string | undefined, person: string): Promise<string>;
  describeMemory(channel: string, audience: string): Promise<string>;
  describeChanges(threadId: string | undefined): Promise<string>;
}

export type Accept = ReturnType<typeof createAccept>;

/** The front door for every transport. Once it resolves, the message is stored and will get an answer or a reason. */
export function createAccept(deps: AcceptDeps) {
  const { db, lanes, enqueuer, conclude, answers, responderFor, control } = deps;

  /** Gives the message if it has been queued like any other. */
  async function take(tx: Tx, incoming: Incoming, listing?: string): Promise<Inbound | undefined> {
    // Only people give commands and verdicts. The same words from an agent or a schedule are plain text.
    if (incoming.author !== "person") return enqueuer.enqueue(tx, incoming);
    const routing = await requireChannel(tx, incoming.channel);
    const typed = parseCommand(incoming.text);
    if (typed?.name === "plan") return enqueuer.enqueue(tx, incoming, "plan");
    const command = incoming.files?.length ? undefined : (typed ?? (await answers.readVerdict(tx, incoming)));
    if (command) return void (await takeCommand(tx, command, incoming, routing, listing));
    return (await answers.takeMessage(tx, incoming, routing)) ? undefined : enqueuer.enqueue(tx, incoming);
  }

  async function takeCommand(tx: Tx, command: Command, incoming: Incoming, routing: Routing, listing?: string) {
    // A command can be about all the threads of a channel.
    leaveScope(tx);
    const { name, argument } = command;
    if (name === "model" || name === "effort") return takeChoice(tx, name, argument, incoming, routing);
    const { threadId, isNamed } = await threadOfCommand(tx, incoming, routing);
    const placed = { ...incoming, threadId };
    if (name === "new" || name === "compact" || name === "undo" || (name === "steer" && argument.trim()))
      return void (await enqueuer.enqueue(tx, placed, TASKS[name]));

    const threads = isNamed
      ? { id: threadId ?? "" }
      : { channel: incoming.channel, audiences: only(incoming.audience) };
    const reply = listing ?? (await obey(tx, command, threads, placed, routing));
    const inbound = await enqueuer.store(tx, placed);
    if (inbound) await conclude(tx, inbound, { event: "answer", reply, sender: TANDEM });
  }

  /** Unlike other commands, one that names no thread opens one, as the message that follows it would. */
  async function takeChoice(tx: Tx, field: Choosable, word: string, incoming: Incoming, { agent }: Routing) {
    const inbound = await enqueuer.store(tx, incoming);
    if (!inbound) return;
    const choosing = { agent, thread: await loadThread(tx, inbound.thread_id), byOwner: incoming.byOwner === true };
    const reply = await obeyChoice(tx, lanes, choosing, field, word);
    await conclude(tx, inbound, { event: "answer", reply, sender: TANDEM });
  }

  /** Carries out a command that does not wait its turn, and says how it went. */
  async function obey(tx: Tx, { name, argument }: Command, threads: Selection, from: Incoming, routing: Routing) {
    switch (name) {
      case "stop":
        return (await control.stopIn(tx, threads)).length > 0 ? "Stopped." : "Nothing is running.";
      case "status": {
        const whoAnswers = await responderFor(routing).describe(tx, routing, from.threadId);
        return [...whoAnswers, ...(await statusOf(tx, threads, routing, from.person))]
          .map((line) => `- ${line}`)
          .join("\n");
      }
      case "preview":
        return deps.describePreviews(tx, from.threadId, from.person);
      case "allow":
      case "always":
      case "deny":
        return answers.takeVerdict(tx, name, argument, from);
      default:
        return HELP;
    }
  }

  /** These listings take the disk and other nodes, for which no transaction should wait. */
  async function listingFor(incoming: Incoming): Promise<string | undefined> {
    const name = incoming.author === "person" ? parseCommand(incoming.text)?.name : undefined;
    if (name === "memory") return deps.describeMemory(incoming.channel, incoming.audience);
    if (name !== "diff") return undefined;
    const { threadId } = await transact(db, async (tx) =>
      threadOfCommand(tx, incoming, await requireChannel(tx, incoming.channel)),
    );
    return deps.describeChanges(threadId);
  }

  return async (incoming: Incoming): Promise<{ id: string; threadId: string }> => {
    const listing = await listingFor(incoming);
    const store = async (tx: Tx) =>
      (await findAccepted(tx, incoming)) ?? (await take(tx, incoming, listing)) ?? (await findAccepted(tx, incoming));
    return transactIn(db, threadScope(incoming.threadId), async (tx) => {
      const accepted = await store(tx);
      if (!accepted) throw new Error(`Message id ${incoming.id} belongs to another message`);
      return { id: accepted.id, threadId: accepted.thread_id };
    });
  };
}

/** A command that names no thread is about the channel, and goes into its latest thread. One that would change a thread does not from the web app, where that thread may be out of sight. */
async function threadOfCommand(tx: Tx, incoming: Incoming, routing: Routing) {
  const named = (await namedThread(tx, incoming, routing))?.id;
  const { name = "" } = parseCommand(incoming.text) ?? {};
  const staysOnScreen = incoming.fromApp && (name === "stop" || name in TASKS);
  const isNamed = [named, incoming.subject, incoming.chat, incoming.newThread, staysOnScreen].some(Boolean);
  return { isNamed, threadId: isNamed ? named : await latestThread(tx, incoming) };
}

async function latestThread(tx: Tx, { channel, audience }: Incoming): Promise<string | undefined> {
  const running = (await openMessages(tx, { channel, audiences: only(audience) })).findLast(
    ({ state }) => state === "running",
  );
  const latest = tx
    .selectFrom("messages")
    .select("thread_id")
    .where("channel", "=", channel)
    .where(within(only(audience)))
    .where("direction", "=", "inbound")
    .where(MESSAGE_NOT_DELETED);
  return (running ?? (await latest.orderBy("seq", "desc").limit(1).executeTakeFirst()))?.thread_id;
}

async function statusOf(tx: Tx, threads: Selection, routing: Routing, person: string): Promise<string[]> {
  const open = await openMessages(tx, threads);
  const running = open.filter(({ state }) => state === "running");
  const explained = open.filter(({ state, reason_json }) => state !== "running" && reason_json !== null);
  return [
    ...(running.length > 0
      ? await Array.fromAsync(running, async ({ id }) => `Running: ${oneLine(textOf(await loadInbound(tx, id)), 80)}`)
      : ["No turn is running."]),
    ...((await busyThreads(tx, threads)).length > 0 ? ["Background work is going on. `/stop` ends it."] : []),
    `Waiting: ${open.length - running.length}`,
    ...new Set(
      explained.map((one) => `${one.state === "held" ? "Held" : "Queued"}: ${describeReason(one.reason_json).reason}`),
    ),
    await spendLine(tx, routing, await requirePerson(tx, person)),
  ];
}

/** An owner is told what the agent has spent, and anyone else what they have themselves. */
async function spendLine(tx: Tx, { agent }: Routing, person: Person): Promise<string> {
  const [account, limitUsd] =
    person.role === "owner"
      ? [{ definition_id: agent?.definitionId ?? "" }, agent?.dailyBudgetUsd]
      : [{ person: person.id }, person.dailyBudgetUsd];
  const spent = await spentOn(tx, { day: dayOf(new Date()), ...account });
  return `Spent today: ${spentOf(spent, limitUsd)}`;
}
