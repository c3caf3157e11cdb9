import { type AgentSpec, contextLimitOf } from "../core/agent.ts";
import { withHiddenShown } from "../core/text.ts";
import { OUR_TOOLS } from "../core/tools.ts";
import type { PendingChange } from "./consent.ts";
import { formatEgress } from "./editable.ts";

const each = <Item>(items: Item[], say: (item: Item) => string, none: string) =>
  items.length > 0 ? items.map(say) : [none];

/** The owner approves what these say, so they leave out nothing of a value. */
const WORDS: { [Field in keyof AgentSpec]?: (value: AgentSpec[Field]) => string[] } = {
  filesystem: (files) => [files === "full" ? "reads every file that you can" : "reads only its own folders"],
  workspace: (folder) => [`reads and changes ${folder ?? "its own private folder"}`],
  checkout: (checkout) => [
    checkout === "per-thread" ? "works in a copy of its workspace for each thread" : "changes its workspace itself",
  ],
  setup: (command) => [command ? `runs this in each new copy:\n${command}` : "has no setup command"],
  mounts: (mounts) =>
    each(
      mounts,
      ({ hostPath, mountPath, mode, shared }) =>
        `${mode === "rw" ? "reads and changes" : "reads"} ${hostPath}${mountPath === hostPath ? "" : ` at ${mountPath}`}${shared ? `, shared as ${shared}` : ""}`,
      "has no mounts",
    ),
  path: (folders) => each(folders, (folder) => `finds programs in ${folder}`, "finds only the usual programs"),
  skills: (folders) => each(folders, (folder) => `reads ${folder} and loads its skills`, "has none of your skills"),
  subagents: (folders) =>
    each(folders, (folder) => `reads ${folder} and loads its subagents`, "has none of your subagents"),
  commands: (folders) =>
    each(folders, (folder) => `reads ${folder} and loads its commands`, "has none of your commands"),
  plugins: (folders) =>
    each(folders, (folder) => `reads ${folder} and runs its plugins' hooks and MCP servers`, "has no plugins"),
  gitAuthor: (author) => [`commits as ${author ?? "Tandem agent"}`],
  network: (network) => [network === "open" ? "reaches the public internet" : "reaches only the allowed hosts"],
  egress: (rules) => each(rules, (rule) => `reaches ${formatEgress(rule)}`, "has no allowed hosts"),
  vault: ({ name, access, notes, tags }) => {
    const which = `${notes === "own" ? "its own" : "all"} notes${tags ? ` tagged ${tags.join(" or ")}` : ""}`;
    const others = access === "admin" ? ", other agents' messages and definitions included" : "";
    return [`${access === "read" ? "reads" : "reads and changes"} ${which} in the vault ${name}${others}`];
  },
  channels: (channels) =>
    each(
      channels,
      ({ name, access }) => `${access === "read" ? "reads" : "reads and posts in"} ${name}`,
      "has no other channels",
    ),
  otherMcps: (servers) =>
    each(
      servers,
      ({ name, ...server }) => `uses the MCP server ${name}: ${JSON.stringify(server)}`,
      "uses no MCP servers",
    ),
  delegates: (names) => [`hands work to ${names.join(", ") || "nobody"}`],
  worker: (name) => [`runs on ${name ? `the node ${name}` : "any node"}`],
  credentialRef: (name) => [`runs on the credential ${name}`],
  sharedSecrets: (gets) => [
    gets ? "gets your shared secrets, also those that you store later" : "gets no shared secrets",
  ],
  permissions: (permissions) => [permissions === "ask" ? "asks before it uses a tool" : "acts without asking"],
  askBefore: (rules) => each(rules, (rule) => `asks before ${rule}`, "has no calls that always ask"),
  approver: (approver) => [`takes its approvals from ${approver === "owner" ? "you" : "whoever asked it"}`],
  shared: (isShared) => [
    isShared
      ? "opens the memory and files that it keeps for you to all who use it"
      : "keeps a memory and files for each person",
  ],
  dailyBudgetUsd: (usd) => [usd === undefined ? "has no daily budget" : `spends at most $${usd} a day`],
  tools: (tools) =>
    each(
      tools ?? ["all tools"],
      (tool) => `has ${tool === OUR_TOOLS ? "Tandem's writing tools" : tool}`,
      "has no built-in tools",
    ),
  disallowedTools: (tools) => each(tools, (tool) => `may not use ${tool}`, "has no forbidden tools"),
  model: (model) => [`runs on ${model ?? "the default model"}`],
  fallbackModel: (model) => [`falls back to ${model ?? "no other model"}`],
  effort: (effort) => [`thinks with ${effort ?? "the default"} effort`],
  contextTokens: (contextTokens) => [
    `keeps ${contextLimitOf({ contextTokens }).toLocaleString("en")} tokens of context`,
  ],
  name: (name) => [
    name ? `has the name ${name}, with the secrets and channels that are kept for it` : "has no name yet",
  ],
  systemPrompt: (prompt) => [prompt ? `follows these instructions:\n${prompt}` : "has no instructions"],
  systemPromptMode: (mode) => [
    `has its instructions ${mode === "replace" ? "in place of" : "added to"} Claude Code's own`,
  ],
};

/** A field's value as phrases that can follow an agent's name. */
function inWords(field: keyof AgentSpec, value: unknown): string[] {
  const words = WORDS[field] as ((value: unknown) => string[]) | undefined;
  return (words?.(value) ?? [`has ${field}: ${JSON.stringify(value) ?? "unset"}`]).map(withHiddenShown);
}

/** All that the owner must see to approve: both sides of each change, then the instructions that would use them. */
export function review(changes: PendingChange[], instructions: string) {
  const isPrompt = ({ field }: PendingChange) => field === "systemPrompt";
  const prompt = instructions.trim();
  const unchanged: PendingChange[] =
    prompt && changes.length > 0 ? [{ field: "systemPrompt", approved: prompt, requested: prompt }] : [];
  const shown = [
    ...changes.filter((change) => !isPrompt(change)),
    ...(changes.some(isPrompt) ? changes.filter(isPrompt) : unchanged),
  ];
  return shown.map(({ field, approved, requested }) => ({
    field,
    now: inWords(field, approved),
    asked: inWords(field, requested),
  }));
}

/** What an agent would do once these changes are granted, each thing as a phrase that can follow its name. */
export function summarize(changes: PendingChange[], instructions: string): string[] {
  return review(changes, instructions).flatMap(({ asked }) => asked);
}
