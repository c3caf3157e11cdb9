import { dirname } from "node:path";
import { resolveAccess } from "../../src/sandbox/access.ts";

/**
 * A made-up host for the sandbox's pure decisions. Write a folder as `/a/`, a file as `/a`, a link as `/a -> b`.
 */
export function hostWith(...listing) {
  const entries = new Map();
  for (const line of listing) {
    const [spelled, to] = line.split(" -> ");
    const path = spelled.replace(/\/$/, "");
    for (let above = path; above !== "/"; above = dirname(above)) entries.set(dirname(above), { kind: "folder" });
    entries.set(path, to ? { kind: "link", to } : { kind: spelled.endsWith("/") ? "folder" : "file" });
  }
  return {
    entry: (path) => entries.get(path) ?? { kind: "missing" },
    list: (folder) =>
      [...entries.keys()]
        .filter((path) => path !== "/" && dirname(path) === folder)
        .map((path) => path.split("/").at(-1)),
  };
}

export const mount = (hostPath, mode, mountPath = hostPath) => ({ hostPath, mountPath, mode });

export function accessOn(host, confinement, guards = {}, protection = undefined) {
  return resolveAccess(
    { filesystem: "workspace", mounts: [], path: [], network: "open", egress: [], ...confinement },
    { hidden: [], readOnly: [], mayBePlanted: () => false, ...guards },
    host,
    protection,
  );
}

export const foldersIn = (base) => ({
  home: `${base}/home`,
  workspace: `${base}/workspace`,
  session: `${base}/session`,
  inbox: `${base}/inbox`,
  outputs: `${base}/outputs`,
  loaded: `${base}/loaded`,
});
