import { dirname, isAbsolute, relative, resolve } from "node:path";
import { readCommandLine, type SimpleCommand } from "../core/command-line.ts";
import { isWithin } from "../core/ports/sandbox.ts";
import type { ToolRequest } from "../core/ports/turn.ts";
import { EDITING_TOOLS, formatRule } from "../core/rules.ts";
import { withHiddenShown } from "../core/text.ts";
import { HARMLESS_TOOLS } from "../core/tools.ts";
import { isReadOnly } from "./read-only.ts";

const MOST_RULES = 5;

/** The commands whose first words say what they do, so that a rule can leave the other words open. */
const PREFIXES = [
  /^(npm|pnpm|yarn|bun) run [a-z][\w:.-]*(?= |$)/,
  /^(npm|pnpm|yarn|bun) (add|audit|build|ci|install|lint|ls|outdated|test|uninstall|update)(?= |$)/,
  /^git (add|branch|checkout|cherry-pick|commit|fetch|merge|mv|pull|push|restore|rm|stash|switch|tag)(?= |$)/,
  /^(cargo|go) (build|check|clippy|fmt|test|vet)(?= |$)/,
  /^gh (issue|pr|run) [a-z]+(?= |$)/,
  /^(uv run |python3? -m |npx )?(biome|eslint|jest|mypy|prettier|pytest|ruff|tsc|vitest)(?= |$)/,
  /^mkdir(?= |$)/,
];

/**
 * The narrowest rules that together allow a call. None for a call that only reads, and undefined for one that no rule
 * can describe safely, which can then only be allowed once.
 */
export function rulesFor(request: ToolRequest): string[] | undefined {
  if (HARMLESS_TOOLS.includes(request.tool)) return [];
  const rules = [...new Set(narrowest(request))];
  return rules.length <= MOST_RULES && rules.every(isPlainToSee) ? rules : undefined;
}

/** Whether what the owner has always allowed covers a call. A tool's bare name covers every use of it. */
export function isAllowedBy(allowed: string[], request: ToolRequest): boolean {
  const needed = rulesFor(request);
  return allowed.includes(request.tool) || (needed !== undefined && coversAll(allowed, needed));
}

/** Whether each needed rule is among the allowed ones, or is for a path inside one of their folders. */
export function coversAll(allowed: string[], needed: string[]): boolean {
  const covers = (granted: string, rule: string) =>
    granted === rule || (/^Edit\(.*\/\*\*\)$/.test(granted) && rule.startsWith(granted.slice(0, -"**)".length)));
  return needed.every((rule) => allowed.some((granted) => covers(granted, rule)));
}

/** Whether a rule can be shown whole in a line of Markdown, which is where the owner reads it before agreeing. */
const isPlainToSee = (rule?: string): rule is string =>
  rule !== undefined && rule.length <= 300 && !/[`\n]/.test(rule) && withHiddenShown(rule) === rule;

function narrowest({ tool, input, cwd = "/", isFlagged }: ToolRequest): (string | undefined)[] {
  const ruleWith = (pattern: unknown, name = tool) =>
    typeof pattern === "string" ? formatRule({ tool: name, pattern }) : undefined;
  if (tool === "Bash") return patternsOfLine(`${input.command}`, cwd, isFlagged).map((pattern) => ruleWith(pattern));
  if (EDITING_TOOLS.includes(tool))
    return [isFlagged ? undefined : ruleWith(patternOfFile(`${input.file_path ?? input.notebook_path}`, cwd), "Edit")];
  if (tool === "Skill") return [ruleWith(input.skill)];
  if (tool !== "WebFetch") return [tool];
  const host = URL.parse(`${input.url}`)?.hostname;
  return [ruleWith(host ? `domain:${host}` : undefined)];
}

function patternsOfLine(line: string, cwd: string, isFlagged = false): (string | undefined)[] {
  const commands = readCommandLine(line)?.map((command) => withoutWorkspace(command, cwd));
  if (!commands) return [undefined];
  const changing = commands.filter((command) => !isReadOnly(command));
  if (changing.length > 0 || !isFlagged) return changing.map(patternOfCommand);
  // The CLI flags some lines that only read: in `cd x && git status`, x's settings can make git run a program.
  const doubted = commands.filter(({ words }) => words[0] !== "cd");
  return doubted.length > 0 ? doubted.map(patternOfCommand) : [undefined];
}

/** `git -C WORKSPACE status` is `git status`. */
function withoutWorkspace(command: SimpleCommand, cwd: string): SimpleCommand {
  const [program, option, folder, ...rest] = command.words;
  return program === "git" && option === "-C" && folder === cwd ? { ...command, words: [program, ...rest] } : command;
}

function patternOfCommand({ words, hasGlob }: SimpleCommand): string | undefined {
  const text = words.map((word) => (/^[\w@%+=:,./~^-]+$/.test(word) ? word : JSON.stringify(word))).join(" ");
  const prefix = PREFIXES.map((pattern) => pattern.exec(text)?.[0]).find(Boolean);
  if (prefix) return `${prefix}:*`;
  return hasGlob || text.includes("*") ? undefined : text;
}

/** The file's folder, or the file alone where that folder would take in the whole workspace. */
function patternOfFile(path: string, cwd: string): string | undefined {
  if (!isAbsolute(path) || path.includes("*")) return undefined;
  const file = resolve(path);
  const spelt = (one: string) => (isWithin(one, cwd) ? `./${relative(cwd, one)}` : `/${one}`);
  return isWithin(cwd, dirname(file)) ? spelt(file) : `${spelt(dirname(file))}/**`;
}
