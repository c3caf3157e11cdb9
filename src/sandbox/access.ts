import { join } from "node:path";
import type { Confinement, Mount } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import { EXTENSION_KINDS, type Extension, type ExtensionKind } from "../core/extensions.ts";
import { type Bind, type GitFolder, isWithin, type Protection } from "../core/ports/sandbox.ts";
import { findExtensions, MAX_ENTRIES } from "./extensions.ts";
import { type Host, identify, isBelow, pathInside, trace } from "./host.ts";

/** A host file or folder that the owner gave to the agent. */
export interface Grant extends Bind {
  field: "workspace" | `${"mounts" | ExtensionKind}[${number}]`;
  writable: boolean;
}

/** What a sandbox may do with the host's files. Every path is real: no link lies on the way to its last part. */
export interface Access {
  readsHost: boolean;
  workspace?: string;
  /** The host workspace, if there is one, the mounts, and what shows the extensions. */
  grants: Grant[];
  extensions: Extension[];
  /** What stays out of sight, even inside a grant. Each exists. */
  hidden: string[];
  /** What stays as it is, even inside a grant. Each exists. */
  readOnly: string[];
  /** The links, in writable grants, on the way to protected paths. */
  links: string[];
  /** Each with the places inside where it covers what it replaces. */
  gitFolders: (GitFolder & { covers: string[] })[];
  /** Where this is less than the owner may expect. */
  warnings: string[];
}

/** What holds for every sandbox. */
export interface Guards {
  hidden: string[];
  readOnly: string[];
  /** A hidden folder whose subfolders may be granted all the same: Tandem keeps them for `shared` mounts. */
  sharedRoot?: string;
  /** Whether the backend can show a folder at another path than its own. */
  canRemap?: boolean;
  /** Whether some agent may have made the link at this real path. */
  mayBePlanted(link: string): boolean;
}

const UNPROTECTED: Protection = { readOnly: [], gitFolders: [] };

/** Each takes a mount and a descriptor. */
const MAX_GRANTS = 500;

/** Each sandbox has its own. */
const KERNEL_FOLDERS = ["/proc", "/dev"];

/** Root owns these, so dropping its capabilities does not keep an agent of a root daemon from them. */
const SYSTEM_SECRETS = [
  "/etc/shadow",
  "/etc/shadow-",
  "/etc/gshadow",
  "/etc/gshadow-",
  "/etc/security/opasswd",
  "/etc/ssl/private",
  "/etc/pki/tls/private",
];
/** Each marks a folder that has Claude Code's sign-in, settings or sessions in it: its own, or the home around that. */
const CLAUDE_STATE = [".credentials.json", "history.jsonl", ".claude.json", ".claude/.credentials.json"];
const SSH_HOST_KEY = /^ssh_host_.*_key$/;

export const refusal = (message: string) => new TandemError("sandbox_unavailable", message);

/** A refusal for which a field of the definition is to blame. */
export function fieldRefusal(field: string, problem: string): TandemError {
  return new TandemError("sandbox_unavailable", `"${field}" ${problem}`, { field });
}

export function fieldOf({ field }: Pick<Grant, "field">, part: "hostPath" | "mountPath"): string {
  return field.startsWith("mounts") ? `${field}.${part}` : field;
}

/** Decides what of the host a confinement reaches, and refuses one that cannot be held to that. */
export function resolveAccess(confinement: Confinement, guards: Guards, host: Host, protection = UNPROTECTED): Access {
  const locate = (path: string) => ({ path, ...trace(host, path) });
  const hidden = guards.hidden.map(locate);
  const readOnly = guards.readOnly.map(locate);
  const readsHost = confinement.filesystem === "full";
  const warnings: string[] = [];

  function grant(field: Grant["field"], { hostPath: path, mountPath, mode, shared }: Mount): Grant {
    const refuse = (problem: string) => fieldRefusal(fieldOf({ field }, "hostPath"), `is ${path}, which ${problem}`);
    const { real, kind, links } = trace(host, path);
    const planted = links.find(guards.mayBePlanted);
    if (planted) {
      throw refuse(
        `goes through the link ${planted}, which an agent could have made. If ${real} is what you mean, write that path.`,
      );
    }
    if (kind === "missing") throw refuse("does not exist. Create it, or correct the path.");
    if (kind !== "folder" && (field === "workspace" || kind !== "file")) {
      throw refuse(`is not a folder${field === "workspace" ? "" : " or a regular file"}. Name one that is.`);
    }
    const hiding = [...hidden.map((guard) => guard.real), "/proc"].find((folder) => isWithin(real, folder));
    const isShared = shared && guards.sharedRoot && real === join(trace(host, guards.sharedRoot).real, shared);
    if (hiding && !isShared) throw refuse(`lies in ${hiding} and so is hidden from agents. Choose another.`);
    const keeper = readOnly.find((guard) => isWithin(real, guard.real));
    if (mode === "rw" && keeper) {
      warnings.push(`${path} is read-only, since it lies in Tandem's program, ${keeper.real}.`);
    }
    // Where the host is in view its links are too, and they lead to the real path.
    const atRealPath = field === "workspace" || (readsHost && mountPath === path);
    return { field, source: real, target: atRealPath ? real : mountPath, writable: mode === "rw" && !keeper };
  }

  function workspaceGrant(path: string): Grant {
    const own = grant("workspace", { hostPath: path, mountPath: path, mode: "rw" });
    const copy = protection.workspaceCopy;
    // In the workspace's place, a copy comes under the rules and mounts that name paths there.
    return copy ? { ...own, source: copy, target: guards.canRemap ? own.target : copy, writable: true } : own;
  }

  const { workspace, mounts } = confinement;
  const grants = [
    ...(workspace ? [workspaceGrant(workspace)] : []),
    ...mounts.map((mount, index) => grant(`mounts[${index}]`, mount)),
  ];
  const extensions = grantExtensions(confinement, { host, grant, grants, warnings });
  for (const given of grants) checkTarget(given, grants);
  const writableAround = (path: string) => grants.find(({ source, writable }) => writable && isBelow(path, source));

  // Tandem's own paths have to hold on every platform, and a mount holds neither a link nor a name that is still free.
  for (const { path, real, kind, links } of [...hidden, ...readOnly]) {
    for (const loose of [...links, ...(kind === "missing" ? [real] : [])]) {
      const around = writableAround(loose);
      if (!around) continue;
      const problem =
        loose === real
          ? `Tandem's folder ${real} does not exist yet, so this agent could make it. Create it first`
          : `Tandem reaches ${path} through the link ${loose}, which this agent could replace. Configure Tandem with ${real}`;
      throw fieldRefusal(
        fieldOf(around, "hostPath"),
        `is ${around.source}, where ${problem}, or choose a narrower folder.`,
      );
    }
  }

  const protectedFiles = protection.readOnly.map(locate);
  const existing = (located: ReturnType<typeof locate>[]) => [
    ...new Set(located.filter(({ kind }) => kind === "folder" || kind === "file").map(({ real }) => real)),
  ];
  return {
    readsHost,
    workspace: grants.find(({ field }) => field === "workspace")?.target,
    grants: grants.map((given) => ({
      ...given,
      writable: given.writable && !protectedFiles.some(({ real }) => isWithin(given.source, real)),
    })),
    extensions,
    hidden: existing([...hidden, ...systemSecrets(host).map(locate)]),
    readOnly: existing([...readOnly, ...protectedFiles]),
    links: [...new Set(protectedFiles.flatMap(({ links }) => links).filter(writableAround))],
    gitFolders: protection.gitFolders.map((folder) => ({
      ...folder,
      covers: folder.replaces ? writablePathsInside(folder.replaces, grants) : [],
    })),
    warnings,
  };
}

interface Granting {
  host: Host;
  /** Checks a path as a mount's, and throws if it may not be shown. */
  grant(field: Grant["field"], mount: Mount): Grant;
  grants: Grant[];
  warnings: string[];
}

/** Finds the extensions, and adds the grants that show them. A link that cannot be followed costs only a warning. */
function grantExtensions(confinement: Confinement, { host, grant, grants, warnings }: Granting): Extension[] {
  function show(field: Grant["field"], path: string): string {
    const { source } = grant(field, { hostPath: path, mountPath: path, mode: "ro" });
    const state = CLAUDE_STATE.find((name) => trace(host, join(source, name)).kind === "file");
    if (state) {
      const fix = "Name a folder below it, such as ~/.claude/skills. `tandem agent give AGENT` lists them.";
      throw fieldRefusal(field, `is ${path}, which would also show Claude Code's private ${state}. ${fix}`);
    }
    const [around] = grants
      .filter(({ target }) => isWithin(source, target))
      .sort((a, b) => b.target.length - a.target.length);
    if (around && !around.writable && around.source === around.target) return source;
    if (around?.target === source)
      throw fieldRefusal(
        field,
        `is ${path}, which is loaded read-only, and "${around.field}" uses too. Choose another.`,
      );
    grants.push({ field, source, target: source, writable: false });
    return source;
  }

  return EXTENSION_KINDS.flatMap((kind) =>
    (confinement[kind] ?? []).flatMap((path, index) => {
      const field = `${kind}[${index}]` as const;
      const root = show(field, path);
      if (host.entry(root).kind !== "folder")
        throw fieldRefusal(field, `is ${path}, which is a file. Name its folder.`);
      const found = findExtensions(kind, root, {
        host,
        skip: (link, reason) => void warnings.push(`The link ${link} is left out of "${kind}": ${reason}.`),
        follow(link) {
          try {
            return Boolean(show(field, link));
          } catch (error) {
            if (!(error instanceof TandemError)) throw error;
            warnings.push(`The link ${link} is left out of "${kind}". ${error.message}`);
            return false;
          }
        },
      });
      if (!found || grants.length > MAX_GRANTS) {
        const size = found ? `links to over ${MAX_GRANTS} places` : `has over ${MAX_ENTRIES} entries`;
        throw fieldRefusal(field, `is ${path}, which ${size}. Name a folder that holds only ${kind}.`);
      }
      if (found.length === 0)
        warnings.push(`"${field}" is ${path}, which holds no ${kind}. Name the folder that they are directly in.`);
      return found.map((one) => ({ kind, ...one }));
    }),
  );
}

/** Where inside a writable grant shows this path of the host. */
export function writablePathsInside(path: string, grants: Grant[]): string[] {
  return grants.flatMap(({ source, target, writable }) => {
    if (!writable || !isWithin(path, source)) return [];
    const inside = pathInside({ source, target }, path);
    const isCovered = grants.some((other) => isBelow(other.target, target) && isWithin(inside, other.target));
    return isCovered ? [] : [inside];
  });
}

function checkTarget(grant: Grant, grants: Grant[]): void {
  const { target } = grant;
  if (target === "/" || KERNEL_FOLDERS.some((folder) => isWithin(target, folder))) throw neededBySandbox(grant);
  const first = grants.find((other) => other.target === target);
  if (first && first !== grant) {
    throw fieldRefusal(
      fieldOf(grant, "mountPath"),
      `is ${target}, which "${first.field}" already uses. Choose another.`,
    );
  }
}

export function neededBySandbox(grant: Grant): TandemError {
  return fieldRefusal(
    fieldOf(grant, "mountPath"),
    `is ${grant.target}, which the sandbox itself needs. Choose another.`,
  );
}

function systemSecrets(host: Host): string[] {
  const keys = host.list("/etc/ssh").filter((name) => SSH_HOST_KEY.test(name));
  return [...SYSTEM_SECRETS, ...keys.map((name) => join("/etc/ssh", name))];
}

/**
 * A mount holds a file, not its name: when the host puts another file there, the sandbox has that one unguarded.
 * Call this before anything is mounted, so that a change in between counts as one.
 */
export function trackReplaced(first: Access, resolveAgain: () => Access) {
  const stamp = stampOf(first);
  const held = new Map(first.readOnly.map((path) => [path, identify(path)]));
  return {
    isStale(): boolean {
      try {
        return stampOf(resolveAgain()) !== stamp;
      } catch (error) {
        if (error instanceof TandemError) return true;
        throw error;
      }
    },

    /** The read-only paths that have had another file put in their place since the last call. */
    take(): string[] {
      return [...held].flatMap(([path, before]) => {
        const now = identify(path);
        held.set(path, now);
        return now && now !== before ? [path] : [];
      });
    },
  };
}

function stampOf({ grants, hidden, readOnly, links, gitFolders, extensions }: Access): string {
  const lists = [grants.map(({ source }) => source), hidden, readOnly, links, gitFolders.map(({ own }) => own)];
  return JSON.stringify([extensions, lists.map((paths) => paths.map((path) => [path, identify(path)]))]);
}
