/** The parts of a Messages API request that the script reads. */
export interface ModelRequest {
  model?: string;
  stream?: boolean;
  system?: Content;
  messages?: { role: string; content: Content }[];
  tools?: { name: string }[];
}

type Content = string | Block[] | undefined;

interface Block {
  type: string;
  text?: string;
  content?: Content;
  is_error?: boolean;
}

/** What the model does next. */
export type Move =
  | { kind: "say"; text: string; wordGapMs?: number }
  | { kind: "call"; tool: string; input: unknown }
  | { kind: "fail"; status: number; message?: string; retryAfter?: string }
  | { kind: "wait"; ms: number; next: () => Move };

const COMMAND = /^(RUN|TOOL|SLEEP|DRIP|FAIL|HISTORY|SYSTEM|TOOLS|SAY)(?:[ \t]+(.*))?$/m;
const REMINDER = /<system-reminder>[\s\S]*?<\/system-reminder>/g;

const say = (text: string): Move => ({ kind: "say", text });

/** A model that does what the last user text tells it to. docs/demo.md lists the commands. */
export function createScript(): (request: ModelRequest) => Move {
  const failuresByText = new Map<string, number>();

  function obey(text: string, request: ModelRequest): Move {
    const [, command, argument = ""] = COMMAND.exec(text) ?? [];
    const [first = "", second, third] = argument.split(/\s+/);
    const rest = argument.slice(first.length).trim();
    switch (command) {
      case "RUN":
        return { kind: "call", tool: "Bash", input: { command: argument, description: "scripted command" } };
      case "TOOL":
        return callTool(first, rest);
      case "SLEEP":
        return { kind: "wait", ms: Number(first), next: () => (rest ? obey(rest, request) : say(`slept ${first}`)) };
      case "DRIP": {
        const words = Array.from({ length: Number(first) }, (_, index) => `w${index}`);
        return { kind: "say", text: words.join(" "), wordGapMs: Number(second) };
      }
      case "FAIL": {
        const failures = (failuresByText.get(text) ?? 0) + 1;
        failuresByText.set(text, failures);
        if (Number(second) > 0 && failures > Number(second)) return say("recovered");
        return { kind: "fail", status: Number(first), retryAfter: third };
      }
      case "HISTORY":
        return say(`history: ${JSON.stringify(userTexts(request).slice(0, -1))}`);
      case "SYSTEM":
        return say(`system: ${systemPrompt(request).includes(argument || "MARKER") ? "yes" : "no"}`);
      case "TOOLS":
        return say(`tools: ${JSON.stringify((request.tools ?? []).map((tool) => tool.name))}`);
      case "SAY":
        return say(argument);
      default:
        return say(`echo: ${text}`);
    }
  }

  return (request) => {
    const latest = blocksOf(contentsBy("user", request).at(-1));
    const text = spokenTexts(latest).at(-1);
    if (text !== undefined) return obey(text, request);
    const results = latest.filter((block) => block.type === "tool_result");
    // With neither words nor results, the CLI began this turn itself, so the last command must not run again.
    return say(results.length > 0 ? results.map(report).join("\n") : "noted");
  };
}

/** All that the user has said, oldest first, without the CLI's reminders. */
export function userTexts(request: ModelRequest): string[] {
  return contentsBy("user", request).flatMap(spokenTexts);
}

function systemPrompt(request: ModelRequest): string {
  return [request.system, ...contentsBy("system", request)].flatMap(textsOf).join("\n");
}

function callTool(tool: string, json: string): Move {
  try {
    return { kind: "call", tool, input: JSON.parse(json || "{}") };
  } catch {
    return say("bad TOOL json");
  }
}

function report({ is_error, content }: Block): string {
  return `${is_error ? "error" : "result"}: ${spokenTexts(content).join("\n") || JSON.stringify(content)}`;
}

function contentsBy(role: string, { messages = [] }: ModelRequest): Content[] {
  return messages.filter((message) => message.role === role).map((message) => message.content);
}

function blocksOf(content: Content): Block[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
}

function textsOf(content: Content): string[] {
  return blocksOf(content).flatMap((block) => (block.type === "text" ? [block.text ?? ""] : []));
}

function spokenTexts(content: Content): string[] {
  return textsOf(content)
    .map((text) => text.replace(REMINDER, "").trim())
    .filter(Boolean);
}
