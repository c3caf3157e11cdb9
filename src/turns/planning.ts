import { rulesFor } from "../approvals/always.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { type Inbound, listFiles, updateThread, wordsOf } from "../conversations/rows.ts";
import type { ToolRequest } from "../core/ports/turn.ts";
import { QUESTION_TOOL } from "../core/tools.ts";
import type { Row, Tx } from "../db/database.ts";

// A plan is an ordinary reply, and the wait for a yes is a column of its thread. So no process waits, and no time runs out.

const AGREEMENT =
  /y|yes|yep|yeah|sure|ok|okay|go|go ahead|go for it|do it|proceed|approved?|lgtm|(looks|sounds) good|👍\p{Emoji_Modifier}?/u;
/** In a group, a yes may have to mention the bot. */
const COURTESY = /please|thanks|@\w+bot/;
const YES = new RegExp(`^(${AGREEMENT.source})([\\s,.!]+(${AGREEMENT.source}|${COURTESY.source})){0,3}[\\s.!]*$`, "iu");

/** Whether a message agrees, and says nothing else. */
export const isYes = (words: string) => YES.test(words);

const PROPOSED = "Nothing has been changed yet. Say **yes** to go ahead, say what to change, or send `/plan off`.";

/** Goes to Claude with each message while its thread is planning. */
export const PLAN_ONLY =
  "The person wants a plan before you change anything. Read what you need, and answer with the whole plan: the steps, the files, and how you will check the result. " +
  "Calls that could change something are refused. Put any question with AskUserQuestion, since a plain yes approves the plan. " +
  "Once a message comes without this notice, planning is over, and you do as it says.";

export const ONLY_PLANNING =
  "Nothing may change until the person approves your plan. Use Read, Grep, Glob or plain commands that only read, and put this step in the plan.";

/** Whether a call may be made while planning. It may still need an approval. */
export const suitsPlanning = (request: ToolRequest) =>
  [QUESTION_TOOL, "Skill", "WebFetch", "WebSearch"].includes(request.tool) || rulesFor(request)?.length === 0;

/** Whether a message's turn may only plan. A job or another agent cannot say yes, so their messages run as usual. */
export const isPlanning = ({ planning }: Row<"threads">, { author, source, task }: Inbound) =>
  planning !== null && task !== "compact" && (author === "person" || source === "background");

/** Starts or ends a thread's planning as a message's turn begins. Returns the reply if the message needs no turn. */
export async function followPlan(tx: Tx, thread: Row<"threads">, inbound: Inbound): Promise<string | undefined> {
  async function set(planning: Row<"threads">["planning"]): Promise<void> {
    thread.planning = planning;
    await updateThread(tx, thread.id).set({ planning }).execute();
  }
  const words = wordsOf(inbound).trim();
  if (inbound.task !== "plan") {
    if (thread.planning === null || inbound.author !== "person" || inbound.task === "compact") return undefined;
    // A yes that was written before the plan was there is about something else.
    const hasSeenPlan = thread.planning === "proposed" && inbound.created_at >= (thread.last_turn_at ?? "");
    return void (await set(hasSeenPlan && isYes(words) ? null : "drafting"));
  }
  if (/^off$/i.test(words)) return set(null).then(() => "Planning is off. The next message is carried out.");
  await set("drafting");
  const isBare = words === "" && (await listFiles(tx, [inbound.id])).length === 0;
  return isBare ? "Say what to plan. Nothing is changed until you say yes, or send `/plan off`." : undefined;
}

/** A planning turn has been answered, so a yes now approves that answer. */
export async function awaitYes(tx: Tx, outbox: Outbox, inbound: Inbound): Promise<void> {
  const drafting = updateThread(tx, inbound.thread_id).where("planning", "=", "drafting");
  if (await drafting.set({ planning: "proposed" }).returning("id").executeTakeFirst())
    await outbox.notify(tx, inbound, `plan:${inbound.id}`, PROPOSED);
}
