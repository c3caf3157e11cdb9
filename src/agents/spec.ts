import { existsSync } from "node:fs";
import { join } from "node:path";
import type { z } from "zod";
import type { AgentSpec, Mount, Origin } from "../core/agent.ts";
import { notARepository } from "../core/checkout.ts";
import { TandemError } from "../core/errors.ts";
import { isMisspellingOf } from "../core/misspelling.ts";
import { parse } from "../core/parse.ts";
import type { Cluster, Member } from "../core/ports/cluster.ts";
import type { Sandbox } from "../core/ports/sandbox.ts";
import { textField } from "../core/ports/vault.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { oneLine } from "../core/text.ts";
import { BUILT_IN_TOOLS, mayWrite, OUR_TOOLS, spellTool } from "../core/tools.ts";
import { FIELDS, fieldOf, SKILL_NAME } from "./fields.ts";
import { foldKey, record } from "./lenient.ts";
import { defaultReach } from "./reach.ts";

/** The fields of Parachute Agent that Tandem lacks, each with what to do instead. */
const INSTEAD = new Map([
  ["wants", 'Grant that with `tandem secret set`, "otherMcps" or "vault".'],
  ["uses", "It granted nothing before either."],
  ["roles", "Copy those notes' text into the prompt."],
  ["loadout", "Copy those notes' text into the prompt, or have the agent read them."],
]);

const MAX_PROMPT_BYTES = 600_000;
const Fields = record(FIELDS);

/** Keys that are for people or other programs, or that Tandem itself writes. */
const REMARKS =
  /^(description|title|color|tags|aliases|notes?|created|updated|status|pending|reason|warnings|.*(rendered|pending|created|updated)at)$/;

/** What a definition is checked against. */
export interface SpecContext {
  sandbox: Pick<Sandbox, "check">;
  /** Holds the folders of `shared` mounts that name no host path. */
  sharedRoot: string;
  cluster?: Cluster;
  /** Whether a vault is a folder of Markdown files. */
  isFolder?(vault: string): boolean;
}

/** Reads a definition note of the vault `definedIn`. Throws `invalid_definition`, naming the field; what it passes over is in `warnings`. */
export function readSpec(
  { content, metadata }: { content: string; metadata: Record<string, unknown> },
  definedIn: string,
  specContext: SpecContext,
): { spec: AgentSpec; warnings: string[] } {
  const entries = Object.entries(metadata);
  const warnings = [
    ...ignoredIn(metadata),
    ...entries.flatMap(([key]) =>
      fieldOf(key) || isIgnored(key) || REMARKS.test(foldKey(key)) ? [] : [unknownKey(key)],
    ),
  ];
  const known = Object.fromEntries(entries.filter(([key]) => fieldOf(key)));
  const fields = parse(Fields, known, "The definition", "invalid_definition");

  const systemPrompt = content.replaceAll("\r\n", "\n").trim();
  if (Buffer.byteLength(systemPrompt) > MAX_PROMPT_BYTES) {
    throw invalid("systemPrompt", `is over ${MAX_PROMPT_BYTES} bytes. Move the details into notes or the workspace`);
  }

  const elsewhere = otherNode(fields.worker, specContext);
  const mounts = fields.mounts.map(({ hostPath, mountPath, mode, shared }): Mount => {
    if (shared && mode === "rw") {
      warnings.push(
        `The shared mount ${shared} is writable: this agent can change what the others that share it read.`,
      );
    }
    const source = hostPath ?? join((elsewhere ?? specContext).sharedRoot, shared ?? "");
    return { hostPath: source, mountPath: mountPath ?? source, mode, shared };
  });
  const origin = { definedIn, ...(specContext.isFolder?.(definedIn) && { definedInFolder: true as const }) };
  const spec: AgentSpec = {
    ...fields,
    systemPrompt,
    mounts,
    skills: fields.skills.flatMap((entry) => skillFolder(entry, warnings)),
    ...origin,
    vault: vaultGrant(fields.vault, origin),
    channels: fields.channels.filter((channel) => channel.name !== fields.name),
    tools: fields.tools?.flatMap((entry) => builtInTool(entry, warnings)),
    disallowedTools: fields.disallowedTools.map((entry) => spellTool(entry) ?? entry),
  };
  const isRemote = spec.vault.name !== EMBEDDED && !specContext.isFolder?.(spec.vault.name);
  if (spec.vault.notes === "own" && (isRemote || spec.vault.access === "admin")) {
    throw invalid(
      "vault.notes",
      "is own, which takes the embedded vault or a folder, and no admin access. Limit it by tags instead",
    );
  }
  if (!mayWrite(spec.tools) && (fields.vault.access ?? "read") !== "read") {
    warnings.push(`"tools" lists nothing that writes, so it only reads notes. Add ${OUR_TOOLS} to let it write them.`);
  }
  if (spec.checkout === "per-thread" && !spec.workspace)
    throw invalid("checkout", 'is per-thread, which copies a git repository. Name one as "workspace"');
  if (spec.setup && spec.checkout !== "per-thread") warnings.push('"setup" runs only with "checkout: per-thread".');
  // Another machine's paths are checked there, whenever a sandbox starts.
  const problem = elsewhere ? undefined : specContext.sandbox.check(spec);
  if (problem) throw new TandemError("invalid_definition", problem);
  if (!elsewhere && spec.checkout === "per-thread" && !existsSync(`${spec.workspace}/.git`))
    throw invalid("checkout", notARepository(`${spec.workspace}`), { notARepository: spec.workspace });
  return { spec, warnings };
}

/** A `vault` that says anything is a grant, and covers all notes unless it says otherwise. */
export function vaultGrant(stated: z.output<typeof FIELDS.vault>, origin: Origin): AgentSpec["vault"] {
  if (Object.values(stated).every((value) => value === undefined)) return defaultReach(origin).vault;
  const { name = origin.definedIn, access = "write", notes = "all", tags } = stated;
  return { name, access, notes, tags };
}

/** The node that an agent is pinned to, unless that is this one. On one machine a pin means nothing. */
function otherNode(worker: string | undefined, { cluster }: SpecContext): Member | undefined {
  if (!cluster || worker === undefined || worker === cluster.self.name) return undefined;
  const node = cluster.members().find(({ name }) => name === worker);
  if (node) return node;
  const names = cluster.members().map(({ name }) => name);
  throw invalid("worker", `is ${worker}, but no such node has joined. Start it, or choose from ${names.join(", ")}`);
}

/** A misspelt field is an error, as `netwrok: restricted` would leave the network open. */
function unknownKey(key: string): string {
  const meant = Object.keys(FIELDS).filter((field) => isMisspellingOf(foldKey(key), foldKey(field)));
  if (meant.length > 0) throw invalid(key, `is not a field. Did you mean "${meant.join('" or "')}"? If not, rename it`);
  return `"${key}" is not a field that Tandem uses, so it has no effect.`;
}

function builtInTool(entry: string, warnings: string[]): string[] {
  if (entry === "*") return BUILT_IN_TOOLS;
  const tool = entry.toLowerCase().replace(/__\*$/, "") === OUR_TOOLS ? OUR_TOOLS : spellTool(entry);
  const names = [...BUILT_IN_TOOLS, OUR_TOOLS].join(", ");
  if (!tool) warnings.push(`"tools" lists ${entry}, which is left out: it takes only ${names}.`);
  return tool ? [tool] : [];
}

function skillFolder(entry: string, warnings: string[]): string[] {
  if (!SKILL_NAME.test(entry)) return [entry];
  warnings.push(`"skills" lists ${entry}, which is left out: it takes folders, such as ~/.claude/skills/${entry}.`);
  return [];
}

function invalid(field: string, problem: string, details = {}): TandemError {
  return new TandemError("invalid_definition", `"${field}" ${problem}.`, details);
}

const isIgnored = (key: string) => INSTEAD.has(key);

/** What a definition says that has no effect here. A blank field says nothing. */
function ignoredIn(metadata: Record<string, unknown>): string[] {
  return [...INSTEAD].flatMap(([key, instead]) => {
    const entries = entriesOf(metadata, key);
    return entries.length > 0 ? `"${key}" is ignored: ${oneLine(entries.join(", "), 300)}. ${instead}` : [];
  });
}

/** A list as an array, as JSON text, or as text with commas. */
export function entriesOf(metadata: Record<string, unknown>, key: string): string[] {
  const value = metadata[key];
  const text = Array.isArray(value) ? value.join(",") : (textField(metadata, key) ?? "");
  const separator = key === "wants" ? /[\s,]/ : /,/;
  return text.split(separator).flatMap((entry) => entry.replace(/^[\s["]+|[\s\]"]+$/g, "") || []);
}
