import { createInterface } from "node:readline";
import { parseCommand } from "../../core/commands.ts";
import { messageOf } from "../../core/errors.ts";
import { QUESTION_TOOL } from "../../core/tools.ts";
import type { Client } from "../client.ts";
import { remark } from "../console.ts";
import { type Answer, type Request, type Screen, STANDARD_STREAMS } from "../screen.ts";
import { openConversation, type Place } from "./conversation.ts";
import { openKeyboard } from "./keyboard.ts";

const NEWS_MS = 2000;
const KEYS = "Ctrl-C stops a turn, and Ctrl-D or /exit leaves. End a line with \\ to add another.";

/** A conversation at a terminal, until the person leaves. */
export async function chatAtTerminal(client: Client, channel: string, place: Place): Promise<void> {
  const leaving = new AbortController();
  const conversation = await openConversation(client, channel, place, leaving.signal);
  let turns = 0;
  let wasInterrupted = false;

  remark(`Talking to ${channel}. /help lists the commands.\n${KEYS}`);
  const keyboard = openKeyboard({ onEntry, onInterrupt });
  const screen: Screen = {
    write: keyboard.writer(),
    remark: keyboard.remark,
    async answer(request, signal) {
      const said = await keyboard.ask(labelOf(request), signal);
      return said === undefined ? undefined : answerIn(said, request);
    },
  };

  async function onEntry(text: string): Promise<void> {
    if (/^\/(exit|quit)$/i.test(text.trim())) return keyboard.close();
    wasInterrupted = false;
    keyboard.setBusy(++turns > 0);
    try {
      await conversation.say(text, { ...screen, write: keyboard.writer() });
      if (parseCommand(text)?.name === "help") screen.remark(KEYS);
    } catch (error) {
      if (!leaving.signal.aborted) screen.remark(`tandem: ${messageOf(error)}`);
    }
    if (leaving.signal.aborted) return;
    wasInterrupted = false;
    if (--turns === 0) screen.remark("");
    keyboard.setBusy(turns > 0);
  }

  /** A second one leaves, since a daemon that has gone would stop nothing. */
  function onInterrupt(): void {
    if (wasInterrupted) keyboard.close();
    else if (turns > 0) void conversation.stop();
    else screen.remark("Press Ctrl-C again to leave.");
    wasInterrupted = true;
  }

  // A daemon that is away is reported by the next message.
  using _news = setInterval(() => conversation.showNews(screen).catch(() => {}), NEWS_MS);
  keyboard.setBusy(false);
  await keyboard.closed;
  leaving.abort();
  const threadId = conversation.threadId();
  if (turns > 0) remark(`The turn may go on. \`tandem stop ${channel}\` stops it.`);
  if (threadId) remark(`To go on: \`tandem chat ${channel} --thread ${threadId}\``);
}

/** Without a terminal each line is a message, and waits for the one before. Stops at the first that gets no reply. */
export async function chatFromPipe(client: Client, channel: string, place: Place): Promise<boolean> {
  const conversation = await openConversation(client, channel, place);
  using lines = createInterface({ input: process.stdin, crlfDelay: Number.POSITIVE_INFINITY });
  for await (const line of lines) {
    if (!line.trim() || (await conversation.say(line, STANDARD_STREAMS))) continue;
    remark("No further line is sent.");
    return false;
  }
  return true;
}

function labelOf({ tool, always }: Request): string {
  if (tool === QUESTION_TOOL) return "Your answer: ";
  return `Allow it? y, ${always ? "always, " : ""}n, or say why not: `;
}

/** Only a plain yes allows a call. Any other words refuse it, and go to the agent. */
export function answerIn(said: string, { tool, always }: Pick<Request, "tool" | "always">): Answer {
  if (tool === QUESTION_TOOL) return { answer: said };
  const word = said.trim().toLowerCase();
  if (word === "y" || word === "yes") return { decision: "allow" };
  if (word === "always" && always) return { decision: "always" };
  return word === "n" || word === "no" ? { decision: "deny" } : { decision: "deny", reason: said };
}
