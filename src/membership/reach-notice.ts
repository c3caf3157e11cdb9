import { formatEgress } from "../agents/editable.ts";
import type { Agent } from "../core/agent.ts";
import type { Person, ReachNotice, SharedTag } from "../core/person.ts";

/** An agent, with what is stored for it beside its definition. */
export interface SharedAgent {
  agent: Agent;
  secrets: { name: string; hasHosts: boolean }[];
  /** The MCP servers at which it acts as an owner. */
  signIns: string[];
  isOnSubscription: boolean;
}

const inWords = new Intl.ListFormat("en");

/** Says in a sentence what someone gets with these agents and tags, and what the owner might not expect. */
export function describeReach(role: Person["role"], agents: SharedAgent[], sharedTags: SharedTag[]): ReachNotice {
  const warnings = agents.flatMap(warningsAbout);
  if (role === "owner")
    return {
      sentence: "They will be able to change every agent, secret and person, and to download all that Tandem stores.",
      warnings,
    };
  const tagsWith = (access: string) => sharedTags.flatMap((one) => (one.access === access ? `#${one.tag}` : []));
  const abilities = [
    ...Array.from(Map.groupBy(agents, whatItReaches), ([reach, alike]) => {
      const names = inWords.format(alike.map(({ agent }) => agent.name));
      return reach
        ? `talk to ${names}, and through ${alike.length > 1 ? "them" : "it"} to ${reach}`
        : `talk to ${names}, and reach nothing of yours that way`;
    }),
    ...listed("read your notes tagged", tagsWith("read")),
    ...listed("read and change your notes tagged", tagsWith("write")),
  ];
  const sentence =
    abilities.length > 0
      ? `They will be able to ${abilities.join("; and to ")}.`
      : "They will have notes of their own, and no agent yet.";
  return { sentence, warnings };
}

const listed = (phrase: string, items: string[]) => (items.length > 0 ? [`${phrase} ${inWords.format(items)}`] : []);

function whatItReaches({ agent, secrets }: SharedAgent): string {
  const { filesystem, workspace, mounts, otherMcps, network, egress } = agent;
  if (agent.backend === "attached") return "reach all that your own Claude Code session can";
  const mounted = (mode: string) => mounts.flatMap((mount) => (mount.mode === mode ? mount.hostPath : []));
  function secretsTo(verb: string, withHosts: boolean): string[] {
    const names = secrets.flatMap(({ name, hasHosts }) => (hasHosts === withHosts ? name : []));
    return listed(`${verb} the secret${names.length > 1 ? "s" : ""}`, names);
  }
  const reach = [
    ...listed("read", filesystem === "full" ? ["every file that you can"] : mounted("ro")),
    ...listed("read and change", [...(workspace ? [workspace] : []), ...mounted("rw")]),
    ...secretsTo("see and use", false),
    ...secretsTo("use", true),
    ...listed(
      `use the MCP server${otherMcps.length > 1 ? "s" : ""}`,
      otherMcps.map(({ name }) => name),
    ),
    ...listed("reach", [...(network === "open" ? ["the public internet"] : []), ...egress.map(formatEgress)]),
  ];
  return inWords.format(reach);
}

function warningsAbout({ agent: { name, shared, backend }, signIns, isOnSubscription }: SharedAgent): string[] {
  if (backend === "attached")
    return [
      `An attached session answers ${name}. It sees everyone's messages there, so Tandem cannot keep them apart.`,
    ];
  return [
    ...(isOnSubscription
      ? [
          `${name} runs on a personal Claude subscription, which is for its holder alone. Give it an API key before others use it.`,
        ]
      : []),
    ...(signIns.length > 0
      ? [`${name} is signed in to ${inWords.format(signIns)}. All who use it act there as the one who signed in.`]
      : []),
    ...(shared ? [`${name} is shared: all who use it see the memory and files that it keeps, yours included.`] : []),
  ];
}
