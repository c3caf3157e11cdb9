import { type AgentSpec, contextLimitOf } from "../model/agent.ts";
import { oneLine } from "../model/text.ts";
import type { PendingChange } from "./consent.ts";
import { formatEgress } from "./editable.ts";

const each = <Item>(items: Item[], say: (item: Item) => string, none: string) =>
  items.length > 0 ? items.map(say) : [none];

const WORDS: { [Field in keyof AgentSpec]?: (value: AgentSpec[Field]) => string[] } = {
  filesystem: () => ["reads every file that you can"],
  workspace: (folder) => [`reads and changes ${folder}`],
  mounts: (mounts) =>
    each(
      mounts,
      ({ hostPath, mode }) => `${mode === "rw" ? "reads and changes" : "reads"} ${hostPath}`,
      "has no mounts",
    ),
  network: () => ["reaches the public internet"],
  egress: (rules) => rules.map((rule) => `reaches ${formatEgress(rule)}`),
  vault: ({ name, access, notes, tags }) => {
    const which = `${notes === "own" ? "its own" : "all"} notes${tags ? ` tagged ${tags.join(" or ")}` : ""}`;
    const others = access === "admin" ? ", other agents' messages and definitions included" : "";
    return [`${access === "read" ? "reads" : "reads and changes"} ${which} in the vault ${name}${others}`];
  },
  channels: (channels) => channels.map(({ name, access }) => `${access === "read" ? "reads" : "posts in"} ${name}`),
  otherMcps: (servers) =>
    servers.map(({ name, ...server }) => `uses the MCP server ${name}: ${JSON.stringify(server)}`),
  delegates: (names) => [`hands work to ${names.join(", ")}`],
  credentialRef: (name) => [`runs on the credential ${name}`],
  sharedSecrets: () => ["gets your shared secrets"],
  model: (model) => [`runs on ${model ?? "the default model"}`],
  fallbackModel: (model) => [`falls back to ${model}`],
  contextTokens: (contextTokens) => [
    `keeps ${contextLimitOf({ contextTokens }).toLocaleString("en")} tokens of context`,
  ],
  name: (name) => [`takes the name ${name}, with the secrets and channels that are kept for it`],
  systemPrompt: (prompt) => [`follows new instructions: ${oneLine(prompt, 300)}`],
};

/** What an agent would do once these changes are granted, each thing as a phrase that can follow its name. */
export function summarize(changes: Pick<PendingChange, "field" | "requested">[]): string[] {
  return changes.flatMap(({ field, requested }) => {
    const words = WORDS[field] as ((value: unknown) => string[]) | undefined;
    return words?.(requested) ?? `has ${field}: ${JSON.stringify(requested) ?? "unset"}`;
  });
}
