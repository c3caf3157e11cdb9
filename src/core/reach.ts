import type { VaultAccess } from "./principal.ts";

export interface Mount {
  hostPath: string;
  mountPath: string;
  mode: "ro" | "rw";
  /** A name under which several agents get one folder. */
  shared?: string;
}

/** One entry of `egress`. */
export interface EgressRule {
  /** A lower-case name, `*.domain`, or an IP address without brackets. */
  host: string;
  /** Any port when absent. */
  port?: number;
}

/** What a sandbox lets an agent touch. Paths are absolute and normalised. */
export interface Confinement {
  filesystem: "workspace" | "full";
  /** A host folder. Absent: the agent's private one. */
  workspace?: string;
  mounts: Mount[];
  /** Folders to put on PATH, as the agent sees them. */
  path: string[];
  network: "open" | "restricted";
  egress: EgressRule[];
}

export type OtherMcp =
  { name: string; url: string; scope?: string; audience?: string } | { name: string; command: string; args: string[] };

/** All that an agent may touch and call. Only the owner can widen it. */
export interface Reach extends Confinement {
  /** With `own`, only the notes that the agent created. */
  vault: { name: string; access: VaultAccess; notes: "own" | "all"; tags?: string[] };
  channels: { name: string; access: "read" | "write" }[];
  otherMcps: OtherMcp[];
  /** In a cluster, the only node that it runs on. */
  worker?: string;
  credentialRef: string;
  delegates: string[];
  permissions: "allow" | "ask";
  dailyBudgetUsd?: number;
  /** The only built-in tools to offer, and perhaps `OUR_TOOLS`. Absent: all. */
  tools?: string[];
  disallowedTools: string[];
}

/** Whether it sees more of its machine than the system and its own private folders. */
export function hasHostPaths({ filesystem, workspace, mounts }: Confinement): boolean {
  return filesystem === "full" || workspace !== undefined || mounts.length > 0;
}
