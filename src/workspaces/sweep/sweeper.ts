import { hasCode } from "../../core/errors.ts";
import { isWithin } from "../../core/ports/sandbox.ts";
import { identify } from "../../sandbox/host.ts";
import { type Baseline, isKept } from "../baseline.ts";
import type { Tools } from "../tools.ts";
import { disable } from "./held-folder.ts";

export interface SweepOptions {
  /** False while the agent is at work. What its running commands may still need is then left. */
  isFinal: boolean;
  /** Whether something that the agent has cloned here is yet to be made independent of its git folder. */
  willDetach?(folder: string): boolean;
}

export interface Swept {
  /** The new paths of what was renamed. */
  disabled: string[];
  /** The keys that now count only in the sandbox, by configuration file. */
  confined: Map<string, string[]>;
  /** The work trees and git folders that depend on a git folder of the agent's own, and so work only in its sandbox. */
  dependent: string[];
  faults: unknown[];
}

export type Sweeper = ReturnType<typeof createSweeper>;

/** What the steps of one sweep share. */
export function createSweeper(tools: Tools, baseline: Baseline, options: SweepOptions) {
  const swept: Swept = { disabled: [], confined: new Map(), dependent: [], faults: [] };
  const binds = options.isFinal ? [...baseline.binds, ...baseline.privateBinds] : baseline.binds;
  const roots = binds.map(({ source }) => source);
  const kept = [...baseline.kept];

  const isInRoots = (path: string) => roots.some((root) => isWithin(path, root));
  // No agent can move what is protected, so if it turns up elsewhere the owner has moved it.
  const wasProtected = (path: string) => baseline.identities.includes(identify(path) ?? "");

  /** A running agent's files come and go, and one fault must not spare the rest. */
  const attempt = (step: () => Promise<unknown>) =>
    step().catch((error) => hasCode(error, "ENOENT", "ENOTDIR", "ELOOP") || swept.faults.push(error));

  return {
    ...{ tools, baseline, ...options, swept, binds, roots, attempt },

    /** Whether the agent could have written this since the baseline. */
    isNew: (path: string) => isInRoots(path) && !isKept({ kept }, path) && !wasProtected(path),
    /** Whether an agent can write this, and no sweep looks there. */
    isUnswept: (path: string) => !isInRoots(path) && tools.isPrivate(path),
    /** Leaves alone all that is in those of these folders that the owner has moved. */
    spareMoved: (folders: string[]) => void kept.push(...folders.filter(wasProtected)),

    async disableAll(paths: string[]): Promise<void> {
      for (const path of new Set(paths)) await attempt(async () => swept.disabled.push(await disable(path)));
    },
  };
}
