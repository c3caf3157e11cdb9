import { basename } from "node:path";
import { readCommandLine } from "../core/command-line.ts";
import { formatRule, matchesName, parseRule } from "../core/rules.ts";
import type { PermissionRequest } from "./output.ts";

/** Programs, and words of the shell, that run the command which follows them. */
const WRAPPER =
  /^((ba|da|z)?sh|builtin|bunx?|command|do|doas|elif|else|env|eval|exec|find|flock|if|ionice|nice|nocorrect|noglob|nohup|npx|setsid|stdbuf|sudo|then|time|timeout|until|uvx?|watch|while|xargs|\w+=.*)$/s;

/**
 * Whether an `ask` rule covers a call that the CLI asks about. The CLI says so itself, but not for a command of several
 * parts, and not where the rule `*` hides other reasons. It also overlooks `git -C x push` and `sh -c 'git push'`.
 * So commands are compared with the rules here too, in a way that errs towards asking.
 */
export function isAskedByRule(request: PermissionRequest, ask: string[], asksAlways: boolean): boolean {
  const { tool_name: tool = "", input, decision_reason_type: reason, matched_ask_rule: matched } = request;
  // A PreToolUse hook that answers "ask" counts as a rule.
  if (reason === "hook") return true;
  if (matched && matched.tool_name !== "*") return true;
  // The CLI names `*` as the match only if its reason is some other rule. Without `*`, any rule is one that asks.
  if (reason === "rule" && (matched || !asksAlways)) return true;
  return ask.flatMap(withOptionsFirst).some((text) => {
    const { tool: name = "", pattern = "*" } = parseRule(text) ?? {};
    if (tool === "Bash" && name === "Read" && asksAlways) return namesFile(`${input.command}`, pattern);
    if (!namesTool(name, tool)) return false;
    return pattern === "*" || pattern === "" || (tool === "Bash" && runs(`${input.command}`, pattern));
  });
}

/** A rule, and the rules for its command with options before the subcommand, as in `git -C app push`. */
export function withOptionsFirst(rule: string): string[] {
  const [, program, rest] = /^Bash\(([\w.-]+) +(\w.*)\)$/s.exec(rule) ?? [];
  if (!rest) return [rule];
  // The CLI takes a final `*` to cover "no arguments" only in a rule that has no other `*`.
  const endings = new Set([rest.replace(/[: ]\*$/, ""), rest.replace(/:\*$/, " *")]);
  return [rule, ...endings.values().map((ending) => formatRule({ tool: "Bash", pattern: `${program} -* ${ending}` }))];
}

function namesTool(name: string, tool: string): boolean {
  if (name.endsWith("*")) return tool.startsWith(name.slice(0, -1));
  return tool === name || (name.startsWith("mcp__") && tool.startsWith(`${name}__`));
}

/** Whether a line may run a command that the pattern matches. Where that is not plain to read, any mention counts. */
function runs(line: string, pattern: string): boolean {
  return (
    readCommandLine(line)?.some(({ words: [program = "", ...args] }) =>
      [program, basename(program)].some((name) => matches([name, ...args].join(" "), pattern, !WRAPPER.test(name))),
    ) ?? matches(line.replaceAll("\\\n", "").replace(/(?<=^|\s)\/\S*\//g, "$& "), pattern, false)
  );
}

/** Whether the pattern's pieces occur in the text in order: as all of it, or else from the start of any word. */
function matches(text: string, pattern: string, isWhole: boolean): boolean {
  const spaced = (words: string) =>
    words
      .replace(/["'\\]/g, "")
      .replace(/[\s;&|()`<>]+/g, " ")
      .trim();
  const [start, end] = isWhole ? ["\n", "\n"] : ["", ""];
  const whole = `${start} ${spaced(text)} ${end}`;
  const pieces = `${start} ${spaced(pattern.replace(/:\*$/, " *"))} ${end}`.replace(/ \* /g, " *").split("*");
  let from = 0;
  return pieces.every((piece) => {
    const at = whole.indexOf(piece, from);
    from = at + piece.replace(/ $/, "").length;
    return at >= 0;
  });
}

/** Whether a line mentions a file of a `Read` rule. The CLI does not apply `Read(.env)` to `cat .env`, which only reads. */
function namesFile(line: string, pattern: string): boolean {
  const name = pattern.split("/").findLast((part) => !/^\**$/.test(part)) ?? "*";
  return line.split(/[\s/'";|&<>:=]+/).some((part) => matchesName(part, name));
}
