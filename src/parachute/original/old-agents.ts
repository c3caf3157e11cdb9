import { type ListedNote, textField } from "../../core/ports/vault.ts";
import { noteKey } from "../../core/ports/vaults.ts";
import type { ImportRun } from "./import-run.ts";
import type { OldChannel, OldSpec } from "./state.ts";
import type { OldVault } from "./vaults.ts";

/** An agent that Parachute Agent would run if it started now. */
export interface OldAgent {
  name: string;
  /** What its notes have as `agent`: the name of its channel. */
  key: string;
  /** What defines it. Of one `unread`, only the spec is known, since its vault is down. */
  source: "definition" | "thread" | "spec" | "unread";
  /** The vault that holds its notes. */
  vault?: OldVault;
  /** The note that defines it. */
  note?: ListedNote;
  /** Its thread notes, the latest first. */
  threads: ListedNote[];
  /** What it last ran with. */
  spec?: OldSpec;
  /** The channel that wakes it, if that is not simply its own. */
  wokenBy?: OldChannel;
  /** Its definition's key in Tandem, once it has one. */
  definitionId?: string;
}

/** A definition note goes before a spec of the same name, and a spec before a thread note. */
export function findAgents(run: ImportRun, vaults: OldVault[]): OldAgent[] {
  const agents = new Map<string, OldAgent>();
  const discovery = run.variable("PARACHUTE_AGENT_DISCOVERY");
  const defining = vaults.filter(({ defines }) => defines);

  function add(name: string | undefined, agent: Omit<OldAgent, "name" | "key" | "threads" | "spec">): void {
    if (name === undefined || agents.has(name)) return;
    const key = agent.wokenBy?.name ?? name;
    const threads = agent.vault?.notes?.threads.filter(({ metadata }) => textField(metadata, "agent") === key) ?? [];
    agents.set(name, { ...agent, name, key, threads, spec: run.old.specs.get(name) });
  }

  for (const vault of defining) {
    for (const note of vault.notes?.definitions ?? []) {
      add(textField(note.metadata, "name"), {
        source: "definition",
        vault,
        note,
        definitionId: noteKey(vault.name, note.id),
      });
    }
  }

  for (const spec of run.old.specs.values()) {
    const vault = defining.find(({ access }) => access.vault === spec.vault?.name) ?? defining[0];
    const wokenBy = run.old.channels.find(({ name }) => name === spec.channels[0]?.name);
    if (spec.definition && vault) {
      if (!vault.notes) add(spec.name, { source: "unread", vault, definitionId: noteKey(vault.name, spec.definition) });
    } else if (spec.backend === "programmatic" && (wokenBy || spec.definition)) {
      const named = wokenBy?.transport === "vault" ? wokenBy.config.vault : undefined;
      add(spec.name, { source: "spec", wokenBy, vault: vaults.find(({ access }) => access.vault === named) });
    }
  }

  for (const vault of discovery === "def" ? [] : defining) {
    const byAgent = Map.groupBy(vault.notes?.threads ?? [], ({ metadata }) => textField(metadata, "agent"));
    for (const [name, threads] of byAgent) {
      const note = threads.find(({ path }) => path === mainThreadPath(name ?? "")) ?? threads[0];
      if (note && definesAgent(note) && !agentOn(name ?? "", [...agents.values()]))
        add(name, { source: "thread", vault, note });
    }
  }

  for (const name of run.old.specs.keys().filter((name) => !agents.has(name))) {
    run.remark(`agent ${name}`, "skipped", "Parachute Agent no longer ran it: its note or its channel is gone.");
  }
  return [...agents.values()];
}

export const mainThreadPath = (name: string, key = name) => `Threads/${key}/${name}`;

/** Tandem's own thread notes, which name their channel, define nothing. */
function definesAgent({ metadata }: ListedNote): boolean {
  return metadata.agent_status !== "disabled" && metadata.channel === undefined;
}

/**
 * In Tandem an agent has a vault channel of its own name. An old vault channel of that name becomes it, and a channel
 * of any other kind needs a new name.
 */
export function nameInTandem({ name, transport }: OldChannel, agents: OldAgent[]): string {
  return transport !== "vault" && agents.some((agent) => agent.name === name) ? `${name}-${transport}` : name;
}

/** The agent that answers a channel. */
export function agentOn(channel: string, agents: OldAgent[]): OldAgent | undefined {
  return agents.find(({ wokenBy }) => wokenBy?.name === channel) ?? agents.find(({ name }) => name === channel);
}
