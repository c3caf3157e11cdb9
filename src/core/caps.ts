import { totalmem } from "node:os";
import type { Settings } from "./settings.ts";

export const MB = 2 ** 20;

/** The memory cap is half of the machine's, up to this, unless the owner has set one. */
export const MOST_MEMORY_MB = 8192;

/** What keeps one agent from taking the machine, under the names of their settings. */
export type Caps = Record<
  "maxSandboxMemoryMb" | "maxSandboxProcesses" | "maxPrivateDiskMb" | "maxTurnNoteWrites" | "maxTurnNoteMb",
  number
>;

/** Why a sandbox was ended. `minFreeDiskMb` is no setting: it is the room that agents must leave on the disk. */
export interface PassedCap {
  cap: keyof Caps | "minFreeDiskMb";
  limit: number;
}

/** A tool server throws this to end the sandbox that has called it. */
export class CapError extends Error {
  readonly passed: PassedCap;

  constructor(passed: PassedCap) {
    super(`The cap ${passed.cap} was passed.`);
    this.passed = passed;
  }
}

/** The caps on this machine. A container's own limit counts as its memory. */
export function capsOf(
  settings: Settings,
  memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
): Caps {
  const { maxSandboxMemoryMb, maxSandboxProcesses, maxPrivateDiskMb, maxTurnNoteWrites, maxTurnNoteMb } = settings;
  return {
    maxSandboxMemoryMb: maxSandboxMemoryMb ?? Math.min(Math.floor(memoryBytes / MB / 2), MOST_MEMORY_MB),
    ...{ maxSandboxProcesses, maxPrivateDiskMb, maxTurnNoteWrites, maxTurnNoteMb },
  };
}
