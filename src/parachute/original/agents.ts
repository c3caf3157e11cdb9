import type { Definition } from "../../agents/definitions.ts";
import { defaultReach, widenedFields } from "../../agents/reach.ts";
import { summarize } from "../../agents/reach-summary.ts";
import { readSpec } from "../../agents/spec.ts";
import type { AgentSpec } from "../../core/agent.ts";
import { TandemError } from "../../core/errors.ts";
import { TAGS } from "../../core/ports/vault.ts";
import { EMBEDDED, noteKey } from "../../core/ports/vaults.ts";
import type { ImportRun } from "./import-run.ts";
import { agentOn, mainThreadPath, nameInTandem, type OldAgent } from "./old-agents.ts";
import type { OldSpec } from "./state.ts";
import type { OldVault } from "./vaults.ts";

const SANDBOX_FIELDS = ["workspace", "filesystem", "network", "egress"];
const SPEC_FIELDS = ["name", "backend", "mode", "model", "systemPromptMode", ...SANDBOX_FIELDS];
const THREAD_FIELDS = ["backend", "mode", "model", "mounts", "wants", "roles", "loadout", ...SANDBOX_FIELDS];
/** What a thread note sets for an agent that a definition note defines. */
const OVERRIDES = ["model", "roles", "loadout"];

type Draft = { content: string; metadata: Record<string, unknown> };

export interface Found {
  agents: OldAgent[];
  vaults: OldVault[];
}

/** Gives an agent its definition in Tandem, and sets its `definitionId`. */
export async function importAgent(run: ImportRun, agent: OldAgent, found: Found): Promise<void> {
  const { name, source } = agent;
  if (source === "unread") return;
  const definedIn = definingVaultOf(agent);
  const { inService, isRival } = await namesakeOf(run, agent);
  const draft = draftOf(agent, found);
  let approvable: AgentSpec | undefined;
  let pin = {};

  const outcome = await run.importItem({
    what: `agent ${name}`,
    exists: isRival,
    async prepare() {
      pin = run.authoring.pinFor(draft.metadata, definedIn);
      Object.assign(draft.metadata, pin);
      const { spec, warnings } = readSpec(draft, definedIn, run.specContext);
      // It last ran on this machine.
      const worker = spec.worker && run.specContext.cluster?.self.name;
      const excess = source === "spec" ? [] : widenedFields(spec, { ...lastReach(run, agent, definedIn), worker });
      approvable = excess.length === 0 ? spec : undefined;
      const withSharedSecrets = Object.keys(run.old.credentials.env.default).length > 0;
      const preview = approvable && (await run.definitions.preview(draft, definedIn, { withSharedSecrets }));
      // Its secrets and channels come along under its name, so taking that name is no further grant.
      const granted = preview?.pending.filter(({ field }) => field !== "name");
      if (granted?.length) run.waiting.push({ kind: "agent", name, asks: summarize(granted, draft.content) });
      const pending = `It asks for more than it last ran with (${excess.join(", ")}), and that waits for the owner: \`tandem agent approve ${name}\`.`;
      return [ORIGINS[source], approvable ? describeReach(spec) : pending, ...warnings].join(" ").trim();
    },
    async write() {
      // A spec is written over its namesake's note, which keeps that agent's threads and folders.
      const staysInPlace =
        inService?.definitionId === agent.definitionId || (source === "spec" && inService?.definedIn === definedIn);
      if (inService && !staysInPlace) await run.authoring.removeForSuccessor(inService.definitionId);
      const definition = await define(run, agent, draft, pin);
      agent.definitionId = definition.noteId;
      if (definition.status === "error") throw new TandemError("invalid_definition", definition.reason ?? "");
      if (approvable) await approve(run, definition, approvable);
    },
  });
  if (outcome === "kept") agent.definitionId = undefined;
  if (outcome === "unchanged") agent.definitionId ??= inService?.definitionId;
  if (run.dryRun && (outcome === "added" || outcome === "replaced")) agent.definitionId ??= "";
}

/** The agent that has this one's name in Tandem. It is a rival unless it is this one, or the unused one of a first start. */
export async function namesakeOf(run: ImportRun, { name, definitionId }: OldAgent) {
  const inService = (await run.definitions.agents()).find((one) => one.name === name);
  const harmless = [definitionId, (await run.importRules.placeholder())?.id];
  const isRival = inService !== undefined && !harmless.includes(inService.definitionId);
  return { inService, isRival };
}

const ORIGINS = {
  definition: "Its note goes on defining it.",
  thread: "Only a thread note defined it, so it gets a definition.",
  spec: "Its spec becomes a definition.",
};

/** An agent's own channel is in the vault of its definition, so that is where one woken by its namesake belongs. */
export function definingVaultOf({ name, source, vault, wokenBy }: OldAgent): string {
  return vault && (source !== "spec" || wokenBy?.name === name) ? vault.name : EMBEDDED;
}

function draftOf(agent: OldAgent, found: Found): Draft {
  const { name, source, note, spec } = agent;
  if (source === "spec" && spec) return draftOfSpec(spec, agent, found);
  const metadata = note?.metadata ?? {};
  if (source === "thread") return { content: "", metadata: { name, ...pick(metadata, THREAD_FIELDS) } };
  return { content: note?.content ?? "", metadata: { ...metadata, ...overridesOf(agent) } };
}

function draftOfSpec(spec: OldSpec, agent: OldAgent, { agents, vaults }: Found): Draft {
  const vault = vaults.find(({ access }) => access.vault === spec.vault?.name)?.name;
  // In Tandem, an agent answers a channel that it lists and no other agent has. Before, only the first one woke it.
  const channels = spec.channels.flatMap(({ name, access }) => {
    const wokenBy = agentOn(name, agents)?.wokenBy;
    return agentOn(name, agents) ? { name: wokenBy?.name === name ? nameInTandem(wokenBy, agents) : name, access } : [];
  });
  const metadata = {
    ...pick(spec, SPEC_FIELDS),
    channels: channels.filter(({ name }) => name !== agent.name),
    mounts: mountsOf(spec),
    // One that had no vault gets only the notes that carry its name.
    vault: spec.vault && vault ? { ...spec.vault, name: vault } : { tags: [spec.name] },
  };
  return { content: spec.systemPrompt, metadata: pick(metadata, Object.keys(metadata)) };
}

/** Parachute Agent showed each mount at its host's path, whatever `mountPath` said. */
const mountsOf = ({ mounts }: OldSpec) => mounts.map((mount) => pick(mount, ["hostPath", "mode", "shared"]));

function overridesOf({ name, note, threads }: OldAgent): Record<string, unknown> {
  const thread = threads.find(({ path }) => path === mainThreadPath(name));
  const stated = Object.entries(pick(thread?.metadata ?? {}, OVERRIDES));
  return Object.fromEntries(stated.filter(([key, value]) => value !== note?.metadata[key]));
}

/** Whoever can write to a vault can write a definition, so an import approves no more than the agent last ran with. */
function lastReach(run: ImportRun, { name, spec }: OldAgent, definedIn: string) {
  if (!spec) return defaultReach({ definedIn });
  const metadata = { name, ...pick(spec, [...SANDBOX_FIELDS, "mounts"]) };
  // A folder that it no longer asks for need not exist.
  return readSpec({ content: "", metadata }, definedIn, { ...run.specContext, sandbox: { check: () => undefined } })
    .spec;
}

async function define(run: ImportRun, agent: OldAgent, draft: Draft, pin: Draft["metadata"]): Promise<Definition> {
  const definedIn = definingVaultOf(agent);
  if (agent.source === "spec") return (await run.authoring.put(draft, definedIn)).definition;
  if (agent.definitionId) {
    await run.vaults.caughtUp(definedIn);
    const metadata = { ...overridesOf(agent), ...pin };
    if (Object.keys(metadata).length > 0) return run.authoring.edit(agent.definitionId, { metadata });
    return run.definitions.get(agent.definitionId);
  }
  const vault = run.vaults.get(definedIn);
  const path = `Agents/${agent.name}`;
  const note = { ...draft, path: (await vault.get(path)) ? `${path}-imported` : path, tags: [TAGS.definition] };
  const { id } = await vault.create(note, { kind: "other" });
  await run.vaults.caughtUp(definedIn);
  return run.definitions.get(noteKey(definedIn, id));
}

/** Only if what waits is still what was judged. */
async function approve(run: ImportRun, { noteId, pending, revision }: Definition, judged: AgentSpec): Promise<void> {
  if (pending.some(({ field, requested }) => JSON.stringify(requested) !== JSON.stringify(judged[field]))) {
    throw new TandemError("conflict", "Its definition changed during the import. Import again.");
  }
  if (pending.length > 0) await run.definitions.approve(noteId, revision);
}

function describeReach(spec: AgentSpec): string {
  const granted = [
    spec.filesystem === "full" && "reads the whole host",
    spec.workspace && `works in ${spec.workspace}`,
    ...spec.mounts.map(({ hostPath, mode }) => `${mode === "rw" ? "writes" : "reads"} ${hostPath}`),
    ...spec.egress.map(({ host }) => `reaches ${host}`),
  ].filter(Boolean);
  return granted.length > 0 ? `As before, it ${granted.join(", ")}.` : "";
}

/** The fields that say something. */
function pick(from: Record<string, unknown>, keys: string[]): Record<string, unknown> {
  const isBlank = (value: unknown) => value == null || value === "" || (Array.isArray(value) && value.length === 0);
  return Object.fromEntries(keys.flatMap((key) => (isBlank(from[key]) ? [] : [[key, from[key]]])));
}
