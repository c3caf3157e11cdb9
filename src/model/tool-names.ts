/** The name under which agents see the gateway's own tools, as in `mcp__tandem__create-note`. */
export const TOOL_SERVER = "tandem";

export const QUESTION_TOOL = "AskUserQuestion";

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

/** Tools that change nothing and send nothing out, and so never need approval. A subagent's own calls still do. */
export const HARMLESS_TOOLS = [
  ...["Agent", "Glob", "Grep", "Read", "TaskStop"],
  ...["query-notes", "list-tags", "vault-info", "list-messages", "list-schedules"].map(
    (tool) => `mcp__${TOOL_SERVER}__${tool}`,
  ),
];
