import { hasSecrets } from "../agents/names.ts";
import { isElevated } from "../agents/reach.ts";
import type { Db } from "../db/database.ts";
import type { Row } from "../db/tables/work.ts";
import type { Agent } from "../model/agent.ts";
import { TANDEM } from "../model/message.ts";
import { clip, oneLine } from "../model/text.ts";
import type { TurnInput } from "../model/turn.ts";
import { parseCommand } from "./commands.ts";
import { instructionsOf } from "./instructions.ts";
import { type Inbound, loadFiles, textOf } from "./rows.ts";

/** The final text with which an agent says that it has nothing to say. */
export const SILENCE = "NO_REPLY";

const NUDGE = "Your turn was interrupted. Go on from where you were, repeat nothing that is already done, and answer.";
const MOVED =
  "This thread has moved to another machine, and your private workspace did not come along: the files that you left there, in your home folder and in your inbox are not here.";
const RECAP = { messages: 40, eachLength: 1500, totalLength: 12_000 };
const SUMMARY_LINES = 10;

/** Whether an attempt has the session of the turn before, and whether it is on another machine than that was. */
type Start = { resumed: boolean; moved: boolean };

/** What Claude is given for an attempt at a message. */
export async function inputFor(db: Db, inbound: Inbound, thread: Row<"threads">, start: Start): Promise<TurnInput> {
  if (inbound.task === "compact") return { kind: "compact" };
  const { resumed } = start;
  const preface = prefaceFor(inbound, start);
  if (inbound.begun && resumed) return { kind: "message", preface, text: NUDGE, files: [] };
  const recap = !resumed && thread.session_id !== null ? await recapOf(db, thread) : undefined;
  return { kind: "message", preface, recap, text: promptOf(inbound), files: await loadFiles(db, inbound.id) };
}

/** A message's words for Claude: all of it, but for a leading `/steer`. */
export function promptOf(inbound: Inbound): string {
  const text = textOf(inbound);
  return inbound.task === "steer" ? (parseCommand(text)?.argument ?? text) : text;
}

function prefaceFor(inbound: Inbound, { resumed, moved }: Start): string {
  const { due_at: late, quote }: { due_at?: string; quote?: string } = JSON.parse(inbound.extra_json);
  // Senders choose these, so they go in as quoted text that cannot close the preface.
  const quoted = (text: string) => JSON.stringify(text).replaceAll("<", "\\u003c");
  const facts = [
    `now=${new Date().toISOString()}`,
    `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`,
    `session=${resumed ? "resumed" : "new"}`,
    `channel=${inbound.channel}`,
    `from=${inbound.author}:${quoted(inbound.sender)}`,
    inbound.subject && `subject=${quoted(inbound.subject)}`,
  ];
  return [
    `[${facts.filter(Boolean).join(" ")}]`,
    !resumed && "You run as an agent of Tandem. Your final text is sent as the reply.",
    inbound.author !== "person" && `No person wrote this. If there is nothing to say, answer exactly ${SILENCE}.`,
    quote && `This message replies to one that says: ${quoted(quote)}`,
    moved && MOVED,
    late && `This scheduled run is late: it was due at ${quoted(late)}.`,
    (inbound.cut || (inbound.begun && !resumed)) &&
      "An earlier attempt at this message was interrupted, and its record is lost. Some of its steps may have taken effect: check before you repeat one.",
  ]
    .filter(Boolean)
    .join("\n");
}

/** The end of a conversation from our own history, for a session that has to start without its transcript. */
async function recapOf(db: Db, thread: Row<"threads">): Promise<string | undefined> {
  const messages = await db
    .selectFrom("messages")
    .select(["direction", "sender", "text_json"])
    .where("thread_id", "=", thread.id)
    .where("seq", ">", thread.recall_after)
    .where("sender", "!=", TANDEM)
    .where((row) => row.or([row("state", "is", null), row("state", "=", "answered")]))
    .orderBy("seq", "desc")
    .limit(RECAP.messages)
    .execute();
  const lines: string[] = [];
  let room = RECAP.totalLength;
  for (const message of messages) {
    const who = message.direction === "outbound" ? "you" : message.sender;
    const line = `${who}: ${JSON.stringify(clip(textOf(message), RECAP.eachLength))}`;
    room -= line.length;
    if (room < 0) break;
    lines.unshift(line);
  }
  if (lines.length === 0) return undefined;
  return ["The earlier session could not go on. These were its last messages, already dealt with:", ...lines].join(
    "\n",
  );
}

/** The agent, with its thread's instructions. Like a changed prompt, anyone else's do not reach an agent that has more than default reach. */
export async function withInstructions(db: Db, agent: Agent, thread: Row<"threads">): Promise<Agent> {
  const { text, byOwner } = (await instructionsOf(db, thread)) ?? {};
  if (!text) return agent;
  if (!byOwner && (isElevated(agent) || agent.backend === "attached" || (await hasSecrets(db, agent.name))))
    return agent;
  const systemPromptMode = agent.systemPrompt ? agent.systemPromptMode : "append";
  return { ...agent, systemPromptMode, systemPrompt: [agent.systemPrompt, text].filter(Boolean).join("\n\n---\n\n") };
}

/** A line for each of the latest exchanges. It is for people to skim, and never goes to the model. */
export function rollSummary(summary: string, inbound: Inbound, reply: string): string {
  const line = `- ${inbound.sender}: ${oneLine(promptOf(inbound), 120)} → ${oneLine(reply, 200) || "(no reply)"}`;
  return [...summary.split("\n").filter(Boolean), line].slice(-SUMMARY_LINES).join("\n");
}
