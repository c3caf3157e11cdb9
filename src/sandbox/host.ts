import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { type Bind, isWithin } from "../core/ports/sandbox.ts";

type Entry = { kind: "folder" | "file" | "special" | "missing" } | { kind: "link"; to: string };

/** All that the decisions about files need to know of the host. */
export interface Host {
  /** What is at this path, without following a link in its last part. */
  entry(path: string): Entry;
  list(folder: string): string[];
}

/** What the daemon cannot look at, an agent cannot open either, so it counts as missing. */
export const realHost: Host = {
  entry(path) {
    try {
      const stats = lstatSync(path);
      if (stats.isSymbolicLink()) return { kind: "link", to: readlinkSync(path) };
      if (stats.isDirectory()) return { kind: "folder" };
      return { kind: stats.isFile() ? "file" : "special" };
    } catch {
      return { kind: "missing" };
    }
  },
  list(folder) {
    try {
      return readdirSync(folder);
    } catch {
      return [];
    }
  },
};

export interface Trace {
  /** Where the path leads, or would lead if all of it existed. */
  real: string;
  kind: Exclude<Entry["kind"], "link">;
  /** The real location of each link on the way. */
  links: string[];
}

const MAX_LINKS = 40;

/** Resolves an absolute path as the kernel does, and tells which links it took. */
export function trace(host: Host, path: string): Trace {
  const ahead = path.split("/");
  const links: string[] = [];
  let real = "/";
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    const next = join(real, name);
    const entry = host.entry(next);
    if (entry.kind !== "link") {
      real = next;
      continue;
    }
    if (links.push(next) > MAX_LINKS) return { real: next, kind: "missing", links };
    if (entry.to.startsWith("/")) real = "/";
    ahead.unshift(...entry.to.split("/"));
  }
  const { kind } = host.entry(real);
  return { real, kind: kind === "link" ? "missing" : kind, links };
}

/** Tells one file at a path from the next. A file system soon gives a freed inode's number to a new file, hence the time of birth. */
export function identify(path: string): string | undefined {
  try {
    const { ino, birthtimeNs } = lstatSync(path, { bigint: true });
    return `${ino} ${birthtimeNs}`;
  } catch {
    return undefined;
  }
}

/** Where the agent finds a path of the host that lies in `bind`. */
export const pathInside = ({ source, target }: Bind, path: string) => join(target, relative(source, path));

export function isBelow(path: string, folder: string): boolean {
  return path !== folder && isWithin(path, folder);
}

/** The folders strictly between `folder` and a `path` below it, outermost first. */
export function foldersBetween(folder: string, path: string): string[] {
  const parent = dirname(path);
  return isBelow(parent, folder) ? [...foldersBetween(folder, parent), parent] : [];
}

/** Where a path leads on this machine, or would lead if all of it existed. */
export const realPathOf = (path: string) => trace(realHost, path).real;
