import { isIP } from "node:net";
import { isDeepStrictEqual } from "node:util";
import type { AgentSpec, EgressRule, Origin, Reach } from "../core/agent.ts";
import { isWithin } from "../core/ports/sandbox.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { VAULT_ACCESS } from "../core/principal.ts";
import { OPERATOR } from "../core/secret.ts";

const HOST_NAME = /^[a-z0-9_-]+(\.[a-z0-9_-]+)*$/;

/** What any agent gets without the owner's consent. Whoever can define one in a remote vault can write all of that. */
export function defaultReach({ definedIn: vault, definedInFolder }: Origin): Reach {
  return {
    filesystem: "workspace",
    checkout: "in-place",
    mounts: [],
    path: [],
    skills: [],
    subagents: [],
    commands: [],
    plugins: [],
    network: "open",
    egress: [],
    vault: { name: vault, access: "write", notes: vault === EMBEDDED || definedInFolder ? "own" : "all" },
    channels: [],
    otherMcps: [],
    credentialRef: OPERATOR,
    delegates: [],
    permissions: "allow",
    askBefore: [],
    approver: "asker",
    shared: false,
    disallowedTools: [],
  };
}

const allIn = <Item>(items: Item[], granted: Item[], covers: (granted: Item, item: Item) => boolean = sameJson) =>
  items.every((item) => granted.some((grant) => covers(grant, item)));

/** For each field: does `asked` give nothing that `granted` does not? */
const STAYS_WITHIN: Record<keyof Reach, (asked: Reach, granted: Reach) => boolean> = {
  filesystem: (asked, granted) => asked.filesystem === "workspace" || granted.filesystem === "full",
  workspace: (asked, granted) => asked.workspace === undefined || asked.workspace === granted.workspace,
  checkout: (asked, granted) => !asked.workspace || asked.checkout === "per-thread" || granted.checkout === "in-place",
  // It runs unasked, with the agent's secrets.
  setup: (asked, granted) => asked.setup === undefined || asked.setup === granted.setup,
  mounts: (asked, granted) =>
    allIn(
      asked.mounts,
      granted.mounts,
      (grant, mount) => sameJson(grant, mount) || sameJson({ ...grant, mode: "ro" }, mount),
    ) && allIn(protectingMounts(granted), asked.mounts),
  path: (asked, granted) => allIn(asked.path, granted.path),
  skills: (asked, granted) => allIn(asked.skills, granted.skills),
  subagents: (asked, granted) => allIn(asked.subagents, granted.subagents),
  commands: (asked, granted) => allIn(asked.commands, granted.commands),
  plugins: (asked, granted) => allIn(asked.plugins, granted.plugins),
  gitAuthor: (asked, granted) => asked.gitAuthor === undefined || asked.gitAuthor === granted.gitAuthor,
  network: (asked, granted) => asked.network === "restricted" || granted.network === "open",
  egress: (asked, granted) => allIn(asked.egress, granted.egress, coversEgress),
  vault: ({ vault: asked }, { vault: granted }) =>
    asked.name === granted.name &&
    VAULT_ACCESS.indexOf(asked.access) <= VAULT_ACCESS.indexOf(granted.access) &&
    (asked.notes === "own" || granted.notes === "all") &&
    withinList(asked.tags, granted.tags),
  channels: (asked, granted) =>
    allIn(
      asked.channels,
      granted.channels,
      (grant, { name, access }) => grant.name === name && (access === "read" || grant.access === "write"),
    ),
  otherMcps: (asked, granted) => allIn(asked.otherMcps, granted.otherMcps),
  // The same path on another machine is other files.
  worker: (asked, granted) => asked.worker === granted.worker,
  credentialRef: (asked, granted) => asked.credentialRef === granted.credentialRef,
  delegates: (asked, granted) => allIn(asked.delegates, granted.delegates),
  permissions: (asked, granted) => asked.permissions === "ask" || granted.permissions === "allow",
  askBefore: (asked, granted) => allIn(granted.askBefore, asked.askBefore),
  approver: (asked, granted) => asked.approver === "owner" || granted.approver === "asker",
  shared: (asked, granted) => !asked.shared || granted.shared,
  dailyBudgetUsd: (asked, granted) => (asked.dailyBudgetUsd ?? Infinity) <= (granted.dailyBudgetUsd ?? Infinity),
  tools: (asked, granted) => withinList(asked.tools, granted.tools),
  disallowedTools: (asked, granted) => allIn(granted.disallowedTools, asked.disallowedTools),
};

export const REACH_FIELDS = Object.keys(STAYS_WITHIN) as (keyof Reach)[];

/** The fields in which `asked` reaches further than `granted`. */
export function widenedFields(asked: Reach, granted: Reach): (keyof Reach)[] {
  return REACH_FIELDS.filter((field) => !STAYS_WITHIN[field](asked, granted));
}

/** Whether the owner has granted more than the defaults. Naming hosts for a restricted agent still grants something. */
export function isElevated(spec: AgentSpec): boolean {
  return widenedFields(spec, defaultReach(spec)).length > 0;
}

/** Read-only mounts that cover part of something writable: taking one away widens. */
function protectingMounts({ mounts, workspace }: Reach) {
  const writable = [
    workspace ?? [],
    mounts.filter(({ mode }) => mode === "rw").map(({ mountPath }) => mountPath),
  ].flat();
  return mounts.filter(
    ({ mode, mountPath }) => mode === "ro" && writable.some((folder) => isWithin(mountPath, folder)),
  );
}

/** An absent list stands for everything. */
function withinList(asked: string[] | undefined, granted: string[] | undefined): boolean {
  return granted === undefined || (asked !== undefined && allIn(asked, granted));
}

/** Grants are stored as JSON, which drops a key whose value is undefined. */
function sameJson(one: unknown, other: unknown): boolean {
  return isDeepStrictEqual(JSON.parse(JSON.stringify(one)), JSON.parse(JSON.stringify(other)));
}

/** Reads a host, `*.domain` or address, with an optional port, or a URL of one. Nothing if it is none of these. */
export function parseEgress(entry: string): EgressRule | undefined {
  const authority = entry.replace(/^[a-z][a-z0-9+.-]*:\/\/([^/?#]*).*$/i, "$1").replace(/\/$/, "");
  const [, wildcard = "", bareHost, digits] =
    /^(\*\.)?(\[[^\]]+\]|[^:/@?#\\\s]+)(?::(\d+))?$/.exec(isIP(authority) === 6 ? `[${authority}]` : authority) ?? [];
  // The URL parser gives each name and address its one true spelling, as the gateway will see it.
  const host = URL.parse(`http://${bareHost ?? ""}`)?.hostname.replace(/^\[|\]$|\.$/g, "");
  const port = digits === undefined ? undefined : Number(digits);
  if (!host || port === 0 || (port ?? 0) > 65_535) return undefined;
  if (isIP(host) ? wildcard : !HOST_NAME.test(host)) return undefined;
  return { host: wildcard + host, ...(port && { port }) };
}

/** Whether everything that `rule` lets through, `granted` lets through too. */
export function coversEgress(granted: EgressRule, rule: EgressRule): boolean {
  const coversHost =
    granted.host === rule.host || (granted.host.startsWith("*.") && rule.host.endsWith(granted.host.slice(1)));
  return coversHost && (granted.port === undefined || granted.port === rule.port);
}
