import type { z } from "zod";

/** The name under which agents see the gateway's own tools, as in `mcp__tandem__create-note`. */
export const TOOL_SERVER = "tandem";

/** Stands for all the tools of that server. */
export const OUR_TOOLS = `mcp__${TOOL_SERVER}` as const;

export const QUESTION_TOOL = "AskUserQuestion";

/** A checkout's setup command shows as a call of this tool. */
export const SETUP_TOOL = "Setup";

/** The tools of Claude Code that an agent gets. Its cron and wake-up tools are left out: they die with the process. */
export const BUILT_IN_TOOLS = [
  "Agent",
  QUESTION_TOOL,
  "Bash",
  "Edit",
  "Glob",
  "Grep",
  "NotebookEdit",
  "Read",
  "Skill",
  "TaskStop",
  "WebFetch",
  "WebSearch",
  "Write",
];

/** The built-in tool of this name, in any letter case. */
export function spellTool(name: string): string | undefined {
  return /^task$/i.test(name) ? "Agent" : BUILT_IN_TOOLS.find((tool) => tool.toLowerCase() === name.toLowerCase());
}

/** Something that a model can call over MCP. */
export interface Tool {
  name: string;
  description: string;
  input: z.ZodObject;
  /** A string is the answer as it is; anything else is sent as JSON. A `TandemError` becomes a tool error. */
  call(input: unknown, signal?: AbortSignal): Promise<unknown>;
}

const WRITING_TOOLS = ["Bash", "Edit", "NotebookEdit", "Write", OUR_TOOLS] as const;
export type WritingTool = (typeof WRITING_TOOLS)[number];

/** Whether an agent with this `tools` list is meant to change anything. If not, Tandem's own tools only read. */
export function mayWrite(tools: string[] | undefined): boolean {
  return tools === undefined || WRITING_TOOLS.some((tool) => tools.includes(tool));
}

/** Tools that change nothing and send nothing out, and so never need approval. A subagent's own calls still do. */
export const HARMLESS_TOOLS = [
  ...["Agent", "Glob", "Grep", "Read", "TaskStop"],
  ...["query-notes", "list-tags", "vault-info", "list-messages", "recall", "list-schedules"].map(
    (tool) => `mcp__${TOOL_SERVER}__${tool}`,
  ),
];
