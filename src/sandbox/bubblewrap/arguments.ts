import { closeSync, openSync, readlinkSync } from "node:fs";
import { refusal } from "../access.ts";
import { CAPS, FD } from "../entry.ts";
import type { Step } from "./mount-plan.ts";

/** Names a file without opening it for reading. Node has no constant for it. */
const O_PATH = 0o10000000;

const ISOLATION = [
  ...["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
  ...["--die-with-parent", "--new-session", "--cap-drop", "ALL", "--hostname", "sandbox"],
];

export interface Setup {
  steps: Step[];
  user: { uid: number; gid: number };
  filter: Buffer;
  canSizeTmpfs: boolean;
}

export interface Invocation {
  args: string[];
  /** Descriptors to pass on after those of `FD`. */
  extra: ("pipe" | number)[];
  /** What to write to each of those that is a pipe. */
  inputs: Map<number, string | Buffer>;
}

/** Turns a plan into bubblewrap's options. The host's files go by descriptor, which `opened` closes. */
export function invocation({ steps, user, filter, canSizeTmpfs }: Setup, opened: DisposableStack): Invocation {
  const extra: Invocation["extra"] = [];
  const inputs: Invocation["inputs"] = new Map();
  const pass = (descriptor: "pipe" | number) => FD.info + extra.push(descriptor);
  function feed(content: string | Buffer): string {
    const fd = pass("pipe");
    inputs.set(fd, content);
    return String(fd);
  }

  function options(step: Step): string[] {
    switch (step.kind) {
      case "bind":
        return [step.writable ? "--bind-fd" : "--ro-bind-fd", String(pass(pin(step.source, opened)))];
      case "link":
        return ["--symlink", step.to];
      case "file":
        return ["--ro-bind-data", feed(step.content)];
      case "tmpfs":
        return [...(canSizeTmpfs ? ["--size", String(CAPS.tmpBytes)] : []), "--tmpfs"];
      case "empty-folder":
        return ["--tmpfs"];
      case "unreadable-file":
        // Devices do not open on this kind of mount.
        return ["--ro-bind", "/dev/null"];
      case "proc":
      case "dev":
        return [`--${step.kind}`];
    }
  }

  // A writable tmpfs is a way to fill the memory, and a root daemon's agent owns the kernel's settings in /proc.
  const sealed = steps.filter(({ kind }) => kind === "empty-folder" || kind === "dev" || kind === "proc");
  const args = [
    ...ISOLATION,
    ...["--uid", String(user.uid), "--gid", String(user.gid), "--info-fd", String(FD.info), "--seccomp", feed(filter)],
    ...steps.flatMap((step) => [...options(step), step.target]),
    ...[...sealed.map(({ target }) => target), "/"].flatMap((target) => ["--remount-ro", target]),
  ];
  return { args, extra, inputs };
}

/** Holds on to the very file that was planned for, whatever a running agent does to its path meanwhile. */
function pin(path: string, opened: DisposableStack): number {
  const fd = opened.adopt(openSync(path, O_PATH), closeSync);
  if (readlinkSync(`/proc/self/fd/${fd}`) !== path) {
    throw refusal(`${path} was replaced while the sandbox started. Check what is there now, then try again.`);
  }
  return fd;
}
