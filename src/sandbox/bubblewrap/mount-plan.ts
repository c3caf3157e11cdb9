import { basename, join, relative } from "node:path";
import { isWithin } from "../../core/ports/sandbox.ts";
import { type Access, fieldOf, fieldRefusal, type Grant, neededBySandbox } from "../access.ts";
import type { Layout } from "../backend.ts";
import { foldersBetween, type Host, isBelow, pathInside, trace } from "../host.ts";
import { LINUX_VOLATILE, linuxEssentials, linuxSystemFiles } from "../system-files.ts";

type Bind = { kind: "bind"; target: string; source: string; writable: boolean };

/** One thing to put into the sandbox's empty root. */
export type Step =
  | Bind
  | { kind: "link"; target: string; to: string }
  | { kind: "file"; target: string; content: string }
  | { kind: "tmpfs" | "empty-folder" | "unreadable-file"; target: string };

interface Contents extends Layout {
  /** Files that the sandbox gets in place of the host's, by path. */
  files: Record<string, string>;
}

/** Tandem's own corner of the sandbox, apart from any path that an owner would mount on. */
const CORNER = "/tandem";
export const INSIDE = {
  home: `${CORNER}/home`,
  workspace: `${CORNER}/workspace`,
  session: `${CORNER}/session`,
  inbox: `${CORNER}/inbox`,
  outputs: `${CORNER}/outputs`,
  loaded: `${CORNER}/loaded`,
  gitConfig: `${CORNER}/gitconfig`,
  program: (hostPath: string) => `${CORNER}/bin/${basename(hostPath)}`,
};

const NEVER_THE_HOSTS = ["/proc", "/dev", CORNER, ...LINUX_VOLATILE];

const bind = (source: string, target: string, writable = false): Bind => ({ kind: "bind", source, target, writable });

/** The sandbox's file system, apart from /dev and /proc, in the order in which to mount it. */
export function planMounts({ access, folders, program, files }: Contents, host: Host): Step[] {
  const granted = access.grants.map((grant) => grantStep(grant, host));
  const isFree = ({ target }: Step) => !granted.some((grant) => isWithin(target, grant.target));
  const generated = Object.entries(files)
    .map(([path, content]): Step => {
      // Where the host's /etc is in view, /etc/resolv.conf is often a link into /run.
      return { kind: "file", target: access.readsHost ? trace(host, path).real : path, content };
    })
    .filter(isFree);
  const base: Step[] = [{ kind: "tmpfs", target: "/tmp" }, ...systemSteps(access, [...granted, ...generated], host)];
  const visible = [...base.filter(isFree), ...granted];
  const own = [
    bind(folders.home, INSIDE.home, true),
    bind(folders.session, INSIDE.session, true),
    bind(folders.inbox, INSIDE.inbox),
    bind(folders.outputs, INSIDE.outputs, true),
    bind(folders.loaded, INSIDE.loaded),
    bind(program, INSIDE.program(program)),
    ...(access.workspace ? [] : [bind(folders.workspace, INSIDE.workspace, true)]),
  ];
  const steps = lastPerTarget([...visible, ...guardSteps(visible, access, host), ...generated, ...own]);
  for (const grant of access.grants) checkMountPoint(grant, steps, host);
  return lastPerTarget([...steps.flatMap((step) => pinsAbove(step, steps)), ...steps]).sort(
    (a, b) => a.target.length - b.target.length,
  );
}

function grantStep(grant: Grant, host: Host): Bind {
  const { source, target, writable } = grant;
  const isRemapped = trace(host, target).real !== source;
  const hidesEssentials = isRemapped && linuxEssentials(host).some((path) => isWithin(path, target));
  if (hidesEssentials || isWithin(target, CORNER)) throw neededBySandbox(grant);
  return bind(source, target, writable);
}

/** The read-only part of the host. A folder that lacks a mount point is put together from its entries. */
function systemSteps(access: Access, wanted: Step[], host: Host): Step[] {
  const unmountable = wanted.filter((step) => !canMountOn(step.target, step, host)).map((step) => step.target);

  function expose(path: string): Step[] {
    const entry = host.entry(path);
    if (entry.kind === "link") return [{ kind: "link", target: path, to: entry.to }];
    if (entry.kind !== "folder" && entry.kind !== "file") return [];
    const { real } = trace(host, path);
    if (access.hidden.some((folder) => isWithin(real, folder))) return [];
    if (!unmountable.some((target) => isBelow(target, path))) return [bind(real, path)];
    return host.list(path).flatMap((name) => expose(join(path, name)));
  }

  if (!access.readsHost) return linuxSystemFiles(host).flatMap(expose);
  const top = host.list("/").map((name) => `/${name}`);
  return [...top.filter((path) => !NEVER_THE_HOSTS.includes(path)), "/run/current-system"].flatMap(expose);
}

/** Covers each guarded path at every place where it would show. */
function guardSteps(visible: Step[], { hidden, readOnly }: Access, host: Host): Step[] {
  return visible
    .filter((step) => step.kind === "bind")
    .flatMap((outer) => {
      const inside = (path: string) => pathInside(outer, path);
      const shows = (path: string) =>
        isWithin(path, outer.source) &&
        !hidden.some((folder) => isBelow(path, folder) && isWithin(folder, outer.source)) &&
        topmost(inside(path), visible) === outer;
      const cover = (path: string): Step => ({
        kind: host.entry(path).kind === "folder" ? "empty-folder" : "unreadable-file",
        target: inside(path),
      });
      return [
        ...(outer.writable ? readOnly.filter(shows).map((path) => bind(path, inside(path))) : []),
        ...[...hidden, "/proc"].filter(shows).map(cover),
      ];
    });
}

/** bubblewrap would make a missing mount point, and in a host folder that is a write to the host. */
function checkMountPoint(grant: Grant, steps: Step[], host: Host): void {
  const { source, target } = grant;
  const refuse = (problem: string) => fieldRefusal(fieldOf(grant, "mountPath"), `is ${target}, which lies ${problem}`);
  const step = bind(source, target);
  const outer = enclosing(step, steps);
  if (outer?.kind === "link" || outer?.kind === "file" || outer?.kind === "unreadable-file") {
    throw refuse(`under ${outer.target}, and that is not a real folder. Choose another.`);
  }
  if (outer?.kind !== "bind") return;
  const onHost = join(outer.source, relative(outer.target, target));
  if (canMountOn(onHost, step, host)) return;
  throw refuse(
    `in ${outer.target}, where Tandem makes no mount point and follows no link. ` +
      `Create ${onHost} as a real ${host.entry(source).kind}, or choose a place outside.`,
  );
}

function canMountOn(hostPath: string, step: Step, host: Host): boolean {
  const { kind, links } = trace(host, hostPath);
  return links.length === 0 && kind === (step.kind === "bind" ? host.entry(step.source).kind : "file");
}

/** A mount point cannot be renamed, but a folder above one can. So each of those becomes a mount point too. */
function pinsAbove(step: Step, steps: Step[]): Step[] {
  const outer = enclosing(step, steps);
  if (outer?.kind !== "bind" || !outer.writable) return [];
  return foldersBetween(outer.target, step.target).map((folder) =>
    bind(join(outer.source, relative(outer.target, folder)), folder, true),
  );
}

/** The step that decides what is at `path`. */
function topmost(path: string, steps: Step[]): Step | undefined {
  return steps.filter(({ target }) => isWithin(path, target)).sort((a, b) => b.target.length - a.target.length)[0];
}

const enclosing = (step: Step, steps: Step[]) => topmost(join(step.target, ".."), steps);

const lastPerTarget = (steps: Step[]) => [...new Map(steps.map((step) => [step.target, step])).values()];
