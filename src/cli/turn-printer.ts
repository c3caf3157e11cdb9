import { hasCode } from "../core/errors.ts";
import type { TurnEvent } from "../core/events.ts";
import { AGENT, type Message, OPEN_STATES } from "../core/message.ts";
import { jsonOrNothing } from "../core/parse.ts";
import { oneLine } from "../core/text.ts";
import { BUILT_IN_TOOLS } from "../core/tools.ts";
import { createAnswerPrinter } from "./answer-printer.ts";
import { type Client, path } from "./client.ts";
import type { Request, Screen } from "./screen.ts";

const MAIN_ARGUMENTS = ["command", "file_path", "pattern", "url", "query", "skill", "description"];

export type TurnPrinter = ReturnType<typeof createTurnPrinter>;

/** Shows a turn: Claude's words as the result, and all else as remarks. With `isQuiet`, it leaves out Claude's words. */
export function createTurnPrinter(client: Client, { write, remark, answer }: Screen, { isQuiet = false } = {}) {
  const printer = createAnswerPrinter({
    write: (text) => isQuiet || write(text),
    onRestart: () => isQuiet || remark("That was cut off. Claude says it again."),
  });
  let isStreaming = true;
  const printed = new Set<string>();
  const questions = new Map<string, AbortController>();
  let asking = Promise.resolve();

  function aside(line: string): void {
    printer.endLine();
    remark(line);
  }

  function printReply({ id, text }: Pick<Message, "id" | "text">): void {
    if (!printed.has(id)) printer.complete(text);
    printed.add(id);
  }

  /** Prints the replies that were posted while nobody was listening. */
  function catchUp(replies: Message[]): void {
    for (const reply of replies) if (reply.sender === AGENT) printReply(reply);
  }

  async function askPerson(request: Request, signal: AbortSignal): Promise<void> {
    const body = await answer(request, signal);
    if (!body || signal.aborted) return;
    await client.call("POST", path`/api/approvals/${request.id}`, body).catch((error) => {
      if (!("decision" in body && body.decision === "always" && hasCode(error, "forbidden"))) throw error;
      remark("Only the owner can allow a call for good.");
      return askPerson({ ...request, always: undefined }, signal);
    });
  }

  /** One at a time: Claude may make several calls at once, and a terminal has one keyboard. */
  function putToPerson(request: Request): void {
    const { id, prompt } = request;
    if (questions.has(id)) return;
    const question = new AbortController();
    questions.set(id, question);
    asking = asking.then(async () => {
      if (question.signal.aborted) return;
      aside(prompt);
      await askPerson(request, question.signal).catch((error) => remark(error.message));
    });
  }

  return {
    aside,
    catchUp,

    [Symbol.dispose](): void {
      for (const question of questions.values()) question.abort();
    },

    tell(event: TurnEvent): void {
      if (event.kind === "so_far") isStreaming = !event.onlyFinal;
      if (isStreaming) printer.follow(event);
      if (event.kind === "message" && event.isReply && event.sender === AGENT) {
        printReply(event);
      } else if (event.kind === "approval") {
        if (event.state === "pending") putToPerson(event);
        else questions.get(event.id)?.abort();
      } else if (event.kind === "state") {
        // How the message ends is told by `finish`.
        if (event.reason && OPEN_STATES.includes(event.state)) aside(`${event.state}: ${event.reason}`);
      } else if (event.kind !== "unsent") {
        const line = describeEvent(event);
        if (line) aside(line);
      }
    },

    /** Prints what the live events left out, and gives the reply if there is one. */
    finish({ message, replies }: { message: Message; replies: Message[] }): Message | undefined {
      const reply = message.state === "answered" && !message.reason ? replies.at(-1) : undefined;
      catchUp(replies);
      if (reply) {
        printReply(reply);
        return reply;
      }
      const ending = message.state === "failed" ? "The message failed" : `The message is ${message.state}`;
      aside(`${message.state === "answered" ? "No reply" : ending}: ${message.reason}`);
      if (message.state === "held")
        remark(`It is stored, and will be answered then. To follow it: \`tandem where ${message.id}\`.`);
      return undefined;
    },
  };
}

/** The argument that says what one of Claude Code's own tools works on. Any other call shows all its input. */
function gistOf({ tool, input }: { tool: string; input: string }): string {
  const fields = BUILT_IN_TOOLS.includes(tool) ? Object(jsonOrNothing(input)) : {};
  return MAIN_ARGUMENTS.map((name) => fields[name]).find((value) => typeof value === "string") ?? input;
}

/** One line for an event that is not Claude's own text. */
export function describeEvent(event: TurnEvent): string | undefined {
  switch (event.kind) {
    case "state":
      return event.reason ? `${event.state}: ${event.reason}` : event.state;
    case "tool":
      return `→ ${event.tool} ${oneLine(gistOf(event), 160)}`;
    case "tool_result":
      return event.ok ? undefined : `✗ ${event.tool ?? "tool"}: ${oneLine(event.preview, 160)}`;
    case "warning":
      return `warning: ${event.text}`;
    case "refused":
      return `refused ${event.target}: ${event.reason}`;
    case "approval":
      return `approval ${event.id} for ${event.tool}: ${event.state}`;
    case "handed_on":
      return `handed on to ${event.to} as message ${event.id}`;
    case "reported_in":
      return `the rest is in the reply to message ${event.id}`;
    case "delivery":
      return event.error
        ? `${event.target} refused message ${event.of}: ${event.error}`
        : `message ${event.of} delivered to ${event.target}`;
    case "unsent":
      return `not sent: ${event.text}`;
    case "message": {
      const files = event.files.map(({ id, name }) => `sent ${name}; save it with \`tandem download ${id} PATH\``);
      const words = event.sender === AGENT && event.text ? [`sent: ${event.text}`] : [];
      return [...words, ...files].join("\n") || undefined;
    }
    default:
      return undefined;
  }
}
