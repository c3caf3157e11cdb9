import { dirname, join, resolve } from "node:path";
import type { Confinement } from "../core/agent.ts";
import { EXTENSION_KINDS } from "../core/extensions.ts";
import { isWithin } from "../core/ports/sandbox.ts";
import { realHost, realPathOf } from "./host.ts";
import { LINUX_VOLATILE, linuxSystemFiles, MACOS_SYSTEM_FILES } from "./system-files.ts";

/** The hidden folders, and what the owner has moved out of them and linked back: the data folder, or a part of it. */
export function hiddenPaths({ hidden, dataDir }: { hidden: string[]; dataDir: string }): string[] {
  const linked = [dataDir, ...realHost.list(dataDir).map((name) => join(dataDir, name))].flatMap((path) => {
    const entry = realHost.entry(path);
    return entry.kind === "link" ? resolve(realPathOf(dirname(path)), entry.to) : [];
  });
  return [...hidden, ...linked];
}

/** Whether a sandbox would show a path of the host. Unlike `resolveAccess`, it also works if the sandbox cannot start. */
export function wouldShow(confinement: Confinement, path: string, hidden: string[]): boolean {
  const real = realPathOf(path);
  const isIn = (folder: string) => isWithin(real, realPathOf(folder));
  if (hidden.some(isIn)) return false;
  const isLinux = process.platform === "linux";
  if (confinement.filesystem === "full" && !(isLinux && LINUX_VOLATILE.some(isIn))) return true;
  return [
    ...(isLinux ? linuxSystemFiles(realHost) : MACOS_SYSTEM_FILES),
    ...(confinement.workspace ? [confinement.workspace] : []),
    ...confinement.mounts.map(({ hostPath }) => hostPath),
    ...EXTENSION_KINDS.flatMap((kind) => confinement[kind] ?? []),
  ].some(isIn);
}
