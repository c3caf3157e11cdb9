import { matchesGlob } from "node:path";

/** A permission rule in Claude Code's syntax: `Tool`, or `Tool(pattern)`. */
export interface Rule {
  tool: string;
  pattern?: string;
}

export function parseRule(text: string): Rule | undefined {
  const [, tool, pattern] = /^([^()]+)(?:\((.*)\))?$/s.exec(text) ?? [];
  return tool === undefined ? undefined : { tool, pattern };
}

export const formatRule = ({ tool, pattern }: Rule) => (pattern === undefined ? tool : `${tool}(${pattern})`);

/** The tools that an `Edit(path)` rule covers. */
export const EDITING_TOOLS = ["Edit", "Write", "NotebookEdit"];

/** A command that was copied from a web page can hold no-break spaces, and its rule would match nothing. */
export const withPlainSpaces = (rule: string) => rule.replaceAll("\u00A0", " ");

/** Whether a file's name matches one part of a rule's path. Unlike in a glob, a wildcard there matches a leading dot. */
export const matchesName = (name: string, pattern: string) => matchesGlob(`x${name}`, `x${pattern}`);
