import { dirname, join } from "node:path";
import { TandemError } from "../model/errors.ts";
import type { Confinement } from "../model/reach.ts";
import { type Host, isBelow, isWithin, trace } from "./host.ts";

/** A host file or folder that the owner gave to the agent. */
interface Grant {
  field: "workspace" | "mounts";
  /** Its real path. */
  source: string;
  /** Where the agent finds it. */
  target: string;
  writable: boolean;
}

/** What a sandbox may do with the host's files. Every path is real: no link lies on the way to it. */
export interface Access {
  readsHost: boolean;
  workspace?: string;
  /** The host workspace, if there is one, and the mounts. */
  grants: Grant[];
  /** What stays out of sight, even inside a grant. Each exists. */
  hidden: string[];
  /** What stays as it is, even inside a grant. Each exists. */
  readOnly: string[];
  /** Where this is less than the owner may expect. */
  warnings: string[];
}

/** What holds for every sandbox. */
export interface Guards {
  hidden: string[];
  readOnly: string[];
  /** A hidden folder whose subfolders may be granted all the same: Tandem keeps them for `shared` mounts. */
  sharedRoot?: string;
  /** Whether some agent may have made the link at this real path. */
  mayBePlanted(link: string): boolean;
}

/** These lie in a project, and the owner's own tools later run what they say. */
const RUN_ON_HOST = [".git/hooks", ".git/config", ".git/config.worktree"];
const CLAUDE_SETTINGS = /^settings.*\.json$/;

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
const SSH_HOST_KEY = /^ssh_host_.*_key$/;

export const refusal = (message: string) => new TandemError("sandbox_unavailable", message);

/** Decides what of the host a confinement reaches, and refuses one that cannot be held to that. */
export function resolveAccess(confinement: Confinement, guards: Guards, host: Host): Access {
  const locate = (path: string) => ({ path, ...trace(host, path) });
  const hidden = guards.hidden.map(locate);
  const readOnly = guards.readOnly.map(locate);
  const readsHost = confinement.filesystem === "full";
  const warnings: string[] = [];

  function grant(field: Grant["field"], path: string, mountPath: string, writable: boolean): Grant {
    const { real, kind, links } = trace(host, path);
    const planted = links.find(guards.mayBePlanted);
    if (planted) {
      throw refusal(
        `${path} in "${field}" goes through the link ${planted}, which an agent could have made. ` +
          `If ${real} is what you mean, write that path.`,
      );
    }
    if (kind === "missing") throw refusal(`${path} in "${field}" does not exist. Create it, or remove it there.`);
    if (kind !== "folder" && (field === "workspace" || kind !== "file")) {
      const wanted = field === "workspace" ? "a folder" : "a folder or a regular file";
      throw refusal(`${path} in "${field}" is not ${wanted}. Name one that is.`);
    }
    const hiding = [...hidden.map((guard) => guard.real), "/proc"].find((folder) => isWithin(real, folder));
    const isShared = guards.sharedRoot !== undefined && dirname(real) === trace(host, guards.sharedRoot).real;
    if (hiding && !isShared) {
      throw refusal(`${path} in "${field}" lies in ${hiding}, which no agent may see. Choose another folder.`);
    }
    const keeper = readOnly.find((guard) => isWithin(real, guard.real));
    if (writable && keeper) warnings.push(`${path} is read-only, since it lies in Tandem's program, ${keeper.real}.`);
    // Where the host is in view its links are too, and they lead to the real path.
    const atRealPath = field === "workspace" || (readsHost && mountPath === path);
    return { field, source: real, target: atRealPath ? real : mountPath, writable: writable && !keeper };
  }

  const { workspace, mounts } = confinement;
  const grants = [
    ...(workspace ? [grant("workspace", workspace, workspace, true)] : []),
    ...mounts.map((mount) => grant("mounts", mount.hostPath, mount.mountPath, mount.mode === "rw")),
  ];
  const writable = grants.filter((given) => given.writable).map((given) => given.source);
  const writableAround = (path: string) => writable.find((folder) => isBelow(path, folder));

  // A mount holds a folder in place. Nothing holds a link, or a name that is still free.
  for (const { path, real, kind, links } of [...hidden, ...readOnly]) {
    const link = links.find(writableAround);
    if (link) {
      throw refusal(
        `Tandem reaches ${path} through the link ${link}, which this agent could replace. ` +
          `Configure Tandem with ${real}, or do not let the agent write ${writableAround(link)}.`,
      );
    }
    if (kind === "missing" && writableAround(real)) {
      throw refusal(`Tandem's folder ${real} does not exist yet, so this agent could make it. Create it first.`);
    }
  }

  const protectedFiles = writable.flatMap((folder) => runOnHost(folder, host)).map(locate);
  for (const link of new Set(protectedFiles.flatMap(({ links }) => links).filter(writableAround))) {
    warnings.push(`${link} is a link: what it leads to is read-only, but the agent can replace the link itself.`);
  }
  const existing = (located: ReturnType<typeof locate>[]) => [
    ...new Set(located.filter(({ kind }) => kind === "folder" || kind === "file").map(({ real }) => real)),
  ];
  return {
    readsHost,
    workspace: grants.find(({ field }) => field === "workspace")?.target,
    grants,
    hidden: existing([...hidden, ...systemSecrets(host).map(locate)]),
    readOnly: existing([...readOnly, ...protectedFiles]),
    warnings,
  };
}

function runOnHost(project: string, host: Host): string[] {
  const git = join(project, ".git");
  const claude = join(project, ".claude");
  const settings = host.list(trace(host, claude).real).filter((name) => CLAUDE_SETTINGS.test(name));
  return [
    // In a work tree or a submodule, `.git` is a file that says where the hooks and the config are.
    ...(trace(host, git).kind === "file" ? [git] : RUN_ON_HOST.map((name) => join(project, name))),
    ...settings.map((name) => join(claude, name)),
  ];
}

function systemSecrets(host: Host): string[] {
  const keys = host.list("/etc/ssh").filter((name) => SSH_HOST_KEY.test(name));
  return [...SYSTEM_SECRETS, ...keys.map((name) => join("/etc/ssh", name))];
}
