import type { WritingTool } from "../../../../src/core/tools.ts";
import type { Fields } from "./queries.ts";

export const OUR_TOOLS = "mcp__tandem";
const WRITES: Record<WritingTool, true> = {
  Bash: true,
  Edit: true,
  NotebookEdit: true,
  Write: true,
  [OUR_TOOLS]: true,
};
export const mayWrite = (tools?: string[]) => tools?.some((tool) => Object.hasOwn(WRITES, tool)) ?? true;

const and = (items: string[]) => new Intl.ListFormat("en-GB").format(items);

/** What an agent can reach, as plain sentences. An absent field is at its default. */
export function reachInWords(fields: Partial<Fields>): string {
  const { otherMcps = [], channels = [], delegates = [], askBefore = [], permissions, dailyBudgetUsd } = fields;
  const names = (items: { name: string }[]) => and(items.map(({ name }) => name));
  const [reads = [], posts = []] = ["read", "write"].map((access) =>
    channels.filter((channel) => channel.name && channel.access === access),
  );
  return [
    fields.backend === "attached" &&
      "A session that you attach is outside the sandbox, so what follows holds only when Tandem runs it.",
    filesInWords(fields),
    fields.checkout === "per-thread" && copiesInWords(fields),
    fields.gitAuthor && `It commits as ${fields.gitAuthor}.`,
    fields.worker && `It runs only on ${fields.worker}.`,
    networkInWords(fields),
    notesInWords(fields),
    !mayWrite(fields.tools) && "None of its tools writes, so it cannot post or schedule either.",
    fields.sharedSecrets === false && "It gets none of the shared secrets.",
    reads.length > 0 && `It also reads the messages in ${names(reads)}.`,
    posts.length > 0 && `It also reads and posts in ${names(posts)}.`,
    otherMcps.length > 0 && `It can use the tools of ${names(otherMcps)}.`,
    delegates.length > 0 && `It can hand work to ${and(delegates)}.`,
    permissions === "ask"
      ? "It asks before it changes or sends anything, unless you have always allowed that."
      : askBefore.length === 0 && "It acts without asking.",
    askBefore.length > 0 && `It ${permissions === "ask" ? "always asks" : "asks only"} before ${and(askBefore)}.`,
    fields.approver === "owner" && "You decide on its approvals, whoever it works for.",
    fields.shared && "All who use it have one memory and workspace, which are yours.",
    dailyBudgetUsd !== undefined && `It may spend $${String(dailyBudgetUsd).replace(/^\s*\$/, "")} a day.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function filesInWords(fields: Partial<Fields>): string {
  const { filesystem, workspace, checkout, mounts = [] } = fields;
  const { skills = [], subagents = [], commands = [], plugins = [] } = fields;
  const folders = (mode: string) =>
    mounts
      .filter((mount) => mount.mode === mode && (mount.hostPath || mount.shared))
      .map((mount) => mount.hostPath || `the shared folder ${mount.shared}`);
  const own = workspace && checkout === "per-thread" ? `a copy of ${workspace}` : workspace;
  const writes = `It can change files in ${and([own || "its own private folder", ...folders("rw")])}`;
  if (filesystem === "full") return `${writes}, and read all files on this machine but Tandem's own.`;
  const reads = [...folders("ro"), ...skills, ...subagents, ...commands, ...plugins].filter(Boolean);
  return reads.length > 0 ? `${writes}, and read ${and(reads)}.` : `${writes}, and sees none of your other files.`;
}

function copiesInWords({ setup }: Partial<Fields>): string {
  const prepared = setup ? ", in which the setup command runs first, unasked" : "";
  return `Each thread has its own copy${prepared}. Your folder changes only when you apply a thread’s changes.`;
}

function networkInWords({ network, egress = [] }: Partial<Fields>): string {
  const hosts = and(egress.filter(Boolean));
  if (network === "restricted") return hosts ? `On the network it reaches only ${hosts}.` : "It has no internet.";
  return `It reaches the public internet${hosts ? `, and ${hosts}` : ", but not your own network"}.`;
}

export function notesInWords({ vault, tools }: Partial<Pick<Fields, "vault" | "tools">>): string {
  const tagged = vault?.tags?.length ? ` tagged ${vault.tags.join(" or ")}` : "";
  const granted = tagged ? `the notes${tagged}` : "all your notes";
  const which = !vault || vault.notes === "own" ? `only the notes${tagged} that it created` : granted;
  const verbs = vault?.access === "read" || !mayWrite(tools) ? "read" : "read and write";
  const notes = vault?.name ? `${which} in the vault ${vault.name}` : which;
  if (vault?.access === "admin") return `It can ${verbs} ${notes}, other agents' messages and definitions included.`;
  return `It can ${verbs} ${notes}.`;
}

/** What each field is called on the page. */
export const LABELS = {
  name: "Name",
  description: "Description",
  systemPrompt: "Instructions",
  systemPromptMode: "How the instructions apply",
  model: "Model",
  fallbackModel: "Fallback",
  effort: "Effort",
  contextTokens: "Context size in tokens",
  replies: "A reply holds",
  mode: "Threads",
  backend: "Who runs it",
  workspace: "Working folder",
  checkout: "Where it works",
  setup: "Setup command",
  filesystem: "Files it can read",
  mounts: "More folders",
  path: "Folders with programs",
  skills: "Skills",
  subagents: "Subagents",
  commands: "Commands",
  plugins: "Plugins",
  gitAuthor: "Commits as",
  network: "Network",
  egress: "Allowed hosts",
  vault: "Notes",
  channels: "Other channels",
  delegates: "Can hand work to",
  otherMcps: "MCP servers",
  worker: "Runs on",
  credentialRef: "Credential",
  sharedSecrets: "Shared secrets",
  permissions: "Before it uses a tool",
  askBefore: "Always ask before",
  approver: "Who approves",
  shared: "One memory for all",
  dailyBudgetUsd: "Daily budget in dollars",
  tools: "Built-in tools",
  disallowedTools: "Forbidden tools",
} satisfies Record<keyof Fields, string>;

export const SETUP_HINT = "Optional. It runs once in each new copy, inside the sandbox.";

export const labelOf = (field: string) => (Object.hasOwn(LABELS, field) ? LABELS[field as keyof Fields] : field);

/** The daemon's advice names a field as a note spells it. Here it gets the name that it has in the form. */
export const withLabels = (advice: string) =>
  advice.replace(/(?<=^|\b(?:its|agent's|to|[Ss]et) )"(\w+)"/g, (quoted, field: string) =>
    labelOf(field) === field ? quoted : `“${labelOf(field)}”`,
  );

/** For a request that a form made, whose refusal names a field. */
export function throwWithLabels(error: Error): never {
  error.message = withLabels(error.message);
  throw error;
}

/** The choices of the fields that have a few. */
export const CHOICES = {
  systemPromptMode: { append: "Added to Claude Code's own", replace: "In place of Claude Code's own" },
  mode: { "single-threaded": "One lasting conversation", "multi-threaded": "A new thread for each subject" },
  replies: { whole: "All that Claude says", final: "Only its last words" },
  backend: { programmatic: "Tandem, in a sandbox", attached: "A Claude Code session that you attach" },
  checkout: { "in-place": "In the folder itself", "per-thread": "In a copy for each thread" },
  filesystem: { workspace: "Only its own folders", full: "All on this machine" },
  network: { open: "The public internet", restricted: "Only the allowed hosts" },
  permissions: { allow: "Go ahead", ask: "Ask first" },
  approver: { asker: "Whoever it works for", owner: "The owner" },
} satisfies { [Field in keyof Fields]?: Record<Fields[Field] & string, string> };

export const toolInWords = (tool: string) => (tool === OUR_TOOLS ? "Tandem’s writing tools" : tool);

export const EFFORTS = ["low", "medium", "high", "xhigh", "max"] satisfies Fields["effort"][];
