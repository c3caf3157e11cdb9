import { z } from "zod";
import { EDITING_TOOLS, formatRule, parseRule, type Rule, withPlainSpaces } from "../core/rules.ts";
import { BUILT_IN_TOOLS, spellTool } from "../core/tools.ts";
import { list, text } from "./lenient.ts";

const MCP_TOOL = /^mcp__[\w-]+(__\*)?$/;
const WITH_PATTERNS = ["Agent", "Bash", "Edit", "Read", "Skill", "WebFetch"];

const askRule = z
  .string("must be a rule. Write it like Bash(git push:*), with no space after a colon")
  .max(300)
  .transform((entry, context) => {
    const written = withPlainSpaces(entry);
    const parsed = parseRule(written);
    const name = parsed?.tool.trim() ?? "";
    const rule = parsed && { tool: spellTool(name) ?? name, pattern: parsed.pattern?.trim() };
    const fault = rule
      ? faultOf(rule)
      : "has brackets that do not pair, or text after them. Write it like Bash(git push:*)";
    if (rule && !fault) return formatRule(rule);
    context.addIssue(`is ${written}, which ${fault}`);
    return z.NEVER;
  });

/** The field `askBefore`. Claude Code passes over a rule that it cannot use, so each of those is refused here. */
export const askRules = list(text(askRule), /\n|,(?![^(]*\))|(?<=\))\s+(?![^(]*\))/);

/** Why a rule would never match what its author meant, and what to write instead. */
function faultOf({ tool, pattern }: Rule): string | undefined {
  if (tool === "*") return 'names no tool. To have every change wait, set "permissions" to ask';
  if (!BUILT_IN_TOOLS.includes(tool) && !MCP_TOOL.test(tool)) {
    const example = pattern === undefined ? `${tool.replace(/[\s:]*\*$/, "")}:*` : pattern;
    return `names no tool. For a command write Bash(${example}). The tools are ${BUILT_IN_TOOLS.join(", ")} and mcp__SERVER__TOOL`;
  }
  if (pattern === undefined) return undefined;
  if (pattern === "") return `has nothing in its brackets. For every call write ${tool}`;
  if (tool !== "Edit" && EDITING_TOOLS.includes(tool))
    return `never matches. Write Edit(${pattern}), which covers ${tool}`;
  if (tool === "Glob" || tool === "Grep") return `never matches. Write Read(${pattern}), which covers ${tool}`;
  if (!WITH_PATTERNS.includes(tool)) return `has brackets, and this tool takes none. Write ${tool}`;
  if (tool === "WebFetch" && !/^domain:[^/:\s]+$/.test(pattern)) {
    const host = /^(?:domain:\s*)?(?:\w+:\/\/)?([^/:\s]*)/.exec(pattern)?.[1];
    return `must name a domain. Write WebFetch(domain:${host || "example.com"})`;
  }
  return tool === "Bash" ? faultOfCommand(pattern) : undefined;
}

function faultOfCommand(pattern: string): string | undefined {
  if (/[;|]|&&|, /.test(pattern.replace(/"[^"]*"|'[^']*'/g, "")))
    return "joins several commands, and each is matched by itself. Write a rule for each";
  const [, , unquoted] = /^(["'])([^"']*)\1$/s.exec(pattern) ?? [];
  if (unquoted !== undefined) return `has quotes around its command. Write Bash(${unquoted})`;
  const [, command] = /^(.*\w)(?::|: +\*|:\*\*+)$/s.exec(pattern) ?? [];
  if (command) return `does not end in :*. For any arguments write Bash(${command}:*)`;
  if (/^[\w-]+:\w/.test(pattern))
    return `has a colon between its words. Write Bash(${pattern.replace(":", " ").replace(/:?\*?$/, ":*")})`;
  if (/:\*./s.test(pattern)) return `has :* before its end. Write Bash(${pattern.replace(/:\*(?=.)/gs, " *")})`;
  if (pattern === ":*") return "names no command. For every command write Bash";
  return undefined;
}
