import { type Answer, answer, type Block, bash, FAULTS, type Move, STOP_REASONS, say, subagent } from "./moves.ts";
import {
  answersSinceUser,
  type ModelRequest,
  subagentResult,
  systemPrompt,
  toolResults,
  userTexts,
} from "./request.ts";

const COMMAND = /^(RUN|TOOL|AGENT|SLEEP|DRIP|FAIL|HISTORY|SYSTEM|TOOLS|SAY|STEPS)(?:[ \t]+(.*))?$/m;
const FAULT_BY_NAME = new Map<string, () => Move>(Object.entries(FAULTS));

/** A model that does what the last user text tells it to. docs/install.md lists the commands. */
export function createScript(): (request: ModelRequest) => Move {
  const failuresByText = new Map<string, number>();

  function obey(text: string, request: ModelRequest): Move {
    const [, command, argument = ""] = COMMAND.exec(text) ?? [];
    const [first = "", second, third] = argument.split(/\s+/);
    const rest = argument.slice(first.length).trim();
    switch (command) {
      case undefined:
        return say(`echo: ${text}`);
      case "STEPS":
        return answersOf(argument)[answersSinceUser(request)] ?? say("");
      case "SLEEP":
        return { kind: "wait", ms: Number(first), next: () => (rest ? obey(rest, request) : say(`slept ${first}`)) };
      case "DRIP": {
        const words = Array.from({ length: Number(first) }, (_, index) => `w${index}`);
        return say(words.join(" "), { wordGapMs: Number(second) });
      }
      case "FAIL": {
        const failures = (failuresByText.get(text) ?? 0) + 1;
        failuresByText.set(text, failures);
        if (Number(second) > 0 && failures > Number(second)) return say("recovered");
        return FAULT_BY_NAME.get(first)?.() ?? { kind: "fail", status: Number(first), retryAfter: third };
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
        return answer([blockOf(command, argument)]);
    }
  }

  return (request) => {
    const text = userTexts(request).at(-1) ?? "";
    if (answersSinceUser(request) === 0 || COMMAND.exec(text)?.[1] === "STEPS") return obey(text, request);
    const results = toolResults(request).map((result) =>
      result.includes("agent launched") ? "I will report back." : result,
    );
    const found = subagentResult(request);
    // With no results either, the CLI began this turn itself, so the last command must not run again.
    return say(results.join("\n") || (found === undefined ? "noted" : `subagent: ${found}`));
  };
}

/** Reads `SAY a | RUN b | SAY c`. An answer ends with a tool call, a `STOP` or a `CUT`, and the steps go on in the next. */
function answersOf(steps: string): Answer[] {
  const answers: Answer[] = [];
  const blocks: Block[] = [];
  const end = (how?: Partial<Answer>) => answers.push(answer(blocks.splice(0), how));
  for (const step of steps.split(" | ")) {
    const [, command = "", argument = ""] = /^\s*(\w*)\s*(.*)/.exec(step) ?? [];
    if (command === "STOP") {
      end({ stop: STOP_REASONS.find((reason) => reason === argument) });
    } else if (command === "CUT") {
      end({ cut: { at: "message_delta", by: "drop" } });
    } else {
      const block = blockOf(command, argument);
      blocks.push(block);
      if ("tool" in block) end();
    }
  }
  end();
  return answers;
}

function blockOf(command: string, argument: string): Block {
  switch (command) {
    case "SAY":
      return { text: argument };
    case "THINK":
      return { thinking: argument };
    case "RUN":
      return bash(argument);
    case "AGENT":
      return subagent(argument);
    case "TOOL":
      try {
        const [tool = ""] = argument.split(/\s/, 1);
        return { tool, input: JSON.parse(argument.slice(tool.length).trim() || "{}") };
      } catch {
        return { text: "bad TOOL json" };
      }
    default:
      return { text: `${command} is not a step.` };
  }
}
