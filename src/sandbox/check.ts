import { dirname, join, relative } from "node:path";
import type { Confinement } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import { isWithin, privateFolders } from "../core/ports/sandbox.ts";
import { type Access, fieldRefusal, type Guards, resolveAccess } from "./access.ts";
import type { Backend } from "./backend.ts";
import { type Host, realHost, trace } from "./host.ts";
import { scratchParent } from "./scratch.ts";

/** Plans a sandbox as a start would, and gives the fault that a field of the confinement is to blame for, if any. */
export function checkConfinement(confinement: Confinement, guards: Guards, backend: Backend): string | undefined {
  const sharedRoot = guards.sharedRoot && trace(realHost, guards.sharedRoot).real;
  const isMadeAtStart = (path: string) => path === scratchParent() || dirname(path) === sharedRoot;
  const host: Host = {
    ...realHost,
    entry: (path) => (isMadeAtStart(path) ? { kind: "folder" } : realHost.entry(path)),
  };
  // Of the private folders a plan needs only to know that they lie beside the shared ones.
  const own = sharedRoot ? dirname(sharedRoot) : scratchParent();
  const folders = privateFolders((name) => join(own, name));
  try {
    const access = resolveAccess(confinement, guards, host);
    backend.check({ access, folders, program: "/usr/bin/env" }, host);
    checkPath(confinement.path, access, host, sharedRoot);
    return undefined;
  } catch (error) {
    if (!(error instanceof TandemError)) throw error;
    // A fault of the install, such as a damaged history of writable folders, holds messages until it is mended.
    return error.details.field ? error.message : undefined;
  }
}

function checkPath(path: string[], { grants, hidden, readsHost }: Access, host: Host, sharedRoot?: string): void {
  const system = readsHost ? "/" : "/usr";
  const views = [...grants, { source: system, target: system }].sort((a, b) => b.target.length - a.target.length);
  for (const [index, folder] of path.entries()) {
    const refuse = (problem: string) => fieldRefusal(`path[${index}]`, `is ${folder}, which ${problem}`);
    const view = views.find(({ target }) => isWithin(folder, target));
    // A folder of which single programs are mounted is there too.
    if (grants.some(({ source, target }) => dirname(target) === folder && host.entry(source).kind === "file")) continue;
    if (!view) throw refuse('the agent cannot see. Add it to "mounts".');
    // Agents fill a shared folder as they go.
    if (dirname(view.source) === sharedRoot) continue;
    const { real, kind } = trace(host, join(view.source, relative(view.target, folder)));
    if (kind === "missing") throw refuse("does not exist. Create it, or correct the path.");
    if (hidden.some((secret) => isWithin(real, secret))) throw refuse("is hidden from agents. Choose another.");
  }
}
