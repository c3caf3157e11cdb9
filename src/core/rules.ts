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
