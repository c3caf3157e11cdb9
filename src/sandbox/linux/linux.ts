import { closeSync, openSync, readlinkSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { O_PATH } from "../../core/files.ts";
import type { Finding } from "../../core/finding.ts";
import type { Log } from "../../core/log.ts";
import { gitFolderInside, SANDBOX_ONLY } from "../../core/ports/sandbox.ts";
import { refusal } from "../access.ts";
import type { BuildContext, Running } from "../backend.ts";
import { procMeter, readIfThere } from "../caps/meter.ts";
import { createScopes } from "../caps/scope.ts";
import { type Child, outputOf, startHelper } from "../child.ts";
import { ENTRY_ARGS, FD, TMP_BYTES } from "../entry.ts";
import { realHost } from "../host.ts";
import { listProcesses, openNamespaces, spawnOuterProcess } from "../outer-process.ts";
import type { Programs } from "../programs.ts";
import { SCRIPTS } from "../scripts.ts";
import { chromiumOptions } from "./chromium.ts";
import { listeningIn } from "./listening.ts";
import { type Connection, connect } from "./network.ts";
import { outsideReader } from "./read-file.ts";
import { createRefusalWatcher } from "./refusals.ts";
import { seccompFilter } from "./seccomp.ts";
import { holdLinks, mountReadOnly } from "./self-mounts.ts";

/** The first Landlock version that can tell a sandbox's own Unix sockets from the host's. */
const VERSION_WITH_SOCKETS = 9;

export interface MountTools extends Pick<Descriptors, "pin" | "feed"> {
  /** The options for a tmpfs of at most this size. */
  tmpfs(target: string, bytes: number): string[];
}

/** What is a backend's own on Linux. */
interface BackendOptions {
  /** bubblewrap's options for the file system, /dev and /proc among them. */
  mounts(tools: MountTools): Promise<string[]>;
  /** Why an open network is to have no routes, but only the gateway's proxy. */
  proxyOnly?: string;
}

type LinuxSandbox = Pick<Connection, "gatewayPort" | "needsProxy"> & Running;

export type Linux = (context: BuildContext, recipe: BackendOptions) => Promise<LinuxSandbox>;

const ISOLATION = [
  ...["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
  ...["--die-with-parent", "--new-session", "--cap-drop", "ALL"],
];

const MULTICAST_LEAK: Finding = {
  check: "sandbox multicast",
  status: "warn",
  detail: "An agent with an open network can send UDP multicast to the local network.",
  fix: "Load the kernel's xfrm_user module, or set `network: restricted`.",
};

/** Both backends run bubblewrap on Linux. This is all that they share: namespaces, filters and the network. */
export function createLinux(programs: Programs, log: Log): Linux {
  const abilities = createAbilities(programs);
  const watchRefusals = createRefusalWatcher();
  const joinScope = createScopes(programs, log);
  let lastBlocked: string | undefined;

  return async (context, { mounts, proxyOnly }) => {
    if (process.platform !== "linux") throw refusal("bubblewrap needs Linux. Set TANDEM_SANDBOX=sandbox-runtime.");
    const { bwrap, canSizeTmpfs, socketGuard } = await abilities();
    const { readsHost, grants } = context.access;
    const refuseUnixSockets = !socketGuard && (readsHost || grants.length > 0);

    using opened = new DisposableStack();
    const { pin, feed, extra, inputs } = createDescriptors(opened);
    const tmpfs = (target: string, bytes: number) => [
      ...(canSizeTmpfs ? ["--size", `${bytes}`] : []),
      "--tmpfs",
      target,
    ];
    const options = [
      ...ISOLATION,
      ...(await mounts({ pin, feed, tmpfs })),
      ...gitFolderOptions(context, pin),
      ...chromiumOptions(feed, refuseUnixSockets),
      ...["--symlink", "/", SANDBOX_ONLY],
      ...tmpfs("/dev/shm", TMP_BYTES),
      // bubblewrap ends by moving into a second user namespace, which has no say over the network.
      // Waiting for this file keeps it in the first until that has been caught.
      ...["--file", feed(""), "/dev/.sandbox"],
      // /dev is a tmpfs without a size, and a root daemon's agent owns the kernel's settings in /proc.
      ...["--remount-ro", "/dev", "--remount-ro", "/proc"],
      ...["--seccomp", feed(seccompFilter(process.arch, { refuseUnixSockets })), "--info-fd", `${FD.info}`],
    ];
    const entry = [...(socketGuard ?? []), "bash", ...ENTRY_ARGS];
    const outer = spawnOuterProcess([bwrap, ...options, "--", ...entry], extra, context.cleanup);
    const { child } = outer;
    const { initPid, namespaces } = await openNamespaces(outer, context.cleanup.use(new DisposableStack()));

    /** Process 1 still waits for its inputs, so all that it starts inherits what is set here. */
    async function capAndRelease() {
      preferForOomKill(initPid);
      const scope = context.request.isAgents ? await joinScope(initPid, context.caps, context.cleanup) : undefined;
      for (const [fd, content] of inputs) child.pipe(fd).resume().end(content);
      await outer.ready;
      return scope ?? procMeter(initPid, context.caps);
    }

    const [ready, connected] = await Promise.allSettled([
      capAndRelease(),
      connect(context, { namespaces, programs, proxyOnly, watchRefusals }),
    ]);
    if (ready.status === "rejected") throw ready.reason;
    if (connected.status === "rejected") throw connected.reason;
    const { slirp, blocked, leaksMulticast, gatewayPort, needsProxy, ownPorts } = connected.value;
    // The cause lies with the machine, so every sandbox would repeat it.
    if (blocked && !proxyOnly && blocked !== lastBlocked) {
      lastBlocked = blocked;
      log.warn({ blocked }, "Only proxy-aware clients have a network in a sandbox");
    }
    // A sandbox that has lost its network is of no use, and the next one gets a new network.
    slirp?.ended.then(({ code }) => {
      if (!context.cleanup.disposed) log.warn({ code }, "A sandbox is being ended, since its network helper has gone");
      child.kill();
    });

    await holdLinks(context.access, namespaces, programs.perl());
    const findings = [networkFinding(blocked), ...(leaksMulticast ? [MULTICAST_LEAK] : []), socketFinding(socketGuard)];
    return {
      ...{ child, gatewayPort, needsProxy, findings },
      makeReadOnly: (paths) => mountReadOnly(paths, namespaces, programs.perl()),
      listProcesses: () => listProcesses(initPid),
      listening: () => ownPorts(listeningIn(initPid)),
      meter: {
        ...ready.value,
        look() {
          if (slirp && resumeIfStopped(slirp))
            log.warn({}, "A sandbox's network helper had been stopped, and was resumed");
          return ready.value.look();
        },
      },
      readFromOutside: outsideReader(namespaces, programs.perl(), context.cleanup),
      startReader: (command) =>
        startHelper(
          context.cleanup,
          [programs.need("nsenter"), "--user=/proc/self/fd/3", "--preserve-credentials", ...command],
          [namespaces.user],
        ),
    };
  };
}

/** Resumes a stopped slirp4netns. The CLI's watchdog cannot notice one, since model calls do not pass through it. */
function resumeIfStopped({ pid }: Child): boolean {
  return pid !== undefined && /^State:\s+T/m.test(readIfThere(`/proc/${pid}/status`)) && process.kill(pid, "SIGCONT");
}

/** When the whole machine is out of memory, the kernel is to end an agent's process before the daemon or the owner's. */
function preferForOomKill(pid: number): void {
  try {
    writeFileSync(`/proc/${pid}/oom_score_adj`, "800");
  } catch {
    // Some containers forbid it.
  }
}

/** Shows the agent's own git folders, each also in the place of the owner's. */
function gitFolderOptions({ access, scratch }: BuildContext, pin: Descriptors["pin"]): string[] {
  return access.gitFolders.flatMap((folder) => {
    const inside = gitFolderInside(folder);
    // A `.git` file is covered by one that points to the agent's folder. Git rewrites those, so it is writable.
    const isFile = folder.replaces !== undefined && realHost.entry(folder.replaces).kind === "file";
    const cover = isFile ? join(scratch.path, `git-${folder.key}`) : folder.own;
    if (isFile) writeFileSync(cover, `gitdir: ${inside.own}\n`);
    return [
      ...["--bind-fd", pin(folder.own), inside.own],
      ...["--ro-bind-fd", pin(folder.objects), inside.objects],
      ...(folder.largeFiles ? ["--ro-bind-fd", pin(folder.largeFiles), join(inside.objects, "../lfs/objects")] : []),
      ...folder.covers.flatMap((path) => ["--bind-fd", pin(cover), path]),
    ];
  });
}

export const BEHIND_PROXY = "this machine is behind a proxy";

export function networkFinding(blocked: string | undefined): Finding {
  const check = "sandbox network";
  if (blocked === undefined) return { check, status: "ok", detail: "An open network serves any TCP or UDP client." };
  const detail = `An open network serves only proxy-aware clients (${blocked}).`;
  if (blocked === BEHIND_PROXY) return { check, status: "ok", detail };
  return {
    check,
    status: "warn",
    detail,
    fix:
      "Use the bubblewrap backend, install slirp4netns and iproute2, and let this user open /dev/net/tun " +
      "(in Docker, `--device /dev/net/tun`).",
  };
}

function socketFinding(socketGuard: string[] | undefined): Finding {
  const own = socketGuard
    ? "An agent can make and use its own."
    : "An agent with host folders cannot make its own either, which takes Perl and Landlock 9.";
  return { check: "sandbox sockets", status: "ok", detail: `The host's Unix sockets are out of reach. ${own}` };
}

type Descriptors = ReturnType<typeof createDescriptors>;

/** Collects what bubblewrap is given by descriptor. `pin` and `feed` return the number that it will see. */
function createDescriptors(opened: DisposableStack) {
  /** What to pass on after the descriptors of `FD`. */
  const extra: ("pipe" | number)[] = [];
  /** What to write to each of those that is a pipe. */
  const inputs = new Map<number, string | Buffer>();
  return {
    extra,
    inputs,
    /** Holds on to the very file at a real path, whatever a running agent does to that path meanwhile. */
    pin(path: string): string {
      const fd = opened.adopt(openSync(path, O_PATH), closeSync);
      if (readlinkSync(`/proc/self/fd/${fd}`) !== path) {
        throw refusal(`${path} was replaced while the sandbox started. Check what is there now, then try again.`);
      }
      return String(FD.info + extra.push(fd));
    },
    feed(content: string | Buffer): string {
      const fd = FD.info + extra.push("pipe");
      inputs.set(fd, content);
      return String(fd);
    },
  };
}

/** Asks what this host's kernel and programs can do: each program once, and again when it has changed or failed. */
function createAbilities(programs: Programs) {
  const answers = new Map<string, string>();

  async function ask(program: string, args: string[]): Promise<string> {
    const key = `${program} ${statSync(program).ctimeMs}`;
    const answer = answers.get(key) ?? (await outputOf([program, ...args]));
    answers.set(key, answer);
    return answer;
  }

  /** A command prefix under which only the sandbox's own Unix sockets connect. */
  async function socketGuard(): Promise<string[] | undefined> {
    const perl = programs.perl();
    if (!perl) return undefined;
    const landlock = ["-e", SCRIPTS.landlock, "--"];
    const version = await ask(perl, landlock).catch(() => "");
    return Number(version) >= VERSION_WITH_SOCKETS ? [perl, ...landlock] : undefined;
  }

  return async () => {
    const bwrap = programs.need("bwrap");
    const [help, guard] = await Promise.all([ask(bwrap, ["--help"]), socketGuard()]);
    return { bwrap, canSizeTmpfs: help.includes("--size"), socketGuard: guard };
  };
}
