import { once } from "node:events";
import { accessSync, constants, realpathSync } from "node:fs";
import { join } from "node:path";
import { hasCode, messageOf } from "../../model/errors.ts";
import type { Finding } from "../../model/finding.ts";
import type { Log } from "../../model/log.ts";
import { refusal } from "../access.ts";
import type { Backend, Site } from "../backend.ts";
import { type Child, runToEnd } from "../child.ts";
import { type Enclosure, spawnEnclosure } from "../enclosure.ts";
import { ENTRY_ARGS } from "../entry.ts";
import { baseEnvironment, GIT_CONFIG } from "../environment.ts";
import { hostAddresses, REFUSED_RANGES } from "../gateway/addresses.ts";
import { isBelow, realHost } from "../host.ts";
import { planNetwork, SLIRP } from "../network-plan.ts";
import type { Programs } from "../programs.ts";
import { invocation } from "./arguments.ts";
import { canGuardSockets, guardSockets } from "./landlock.ts";
import { INSIDE, planMounts } from "./mount-plan.ts";
import { createNetwork, type Namespaces, openNamespaces } from "./network.ts";
import { seccompFilter } from "./seccomp.ts";

/** Under an id of 0, tar and others try to change owners and fail. On the host the id stays the daemon's. */
const STAND_IN_FOR_ROOT = 1000;

export function createBubblewrap(programs: Programs, log: Log): Backend {
  /** Starts bubblewrap, and returns when the entry shell waits inside. */
  async function enclose(site: Site, opened: DisposableStack) {
    const { access, request } = site;
    const bwrap = programs.need("bwrap");
    const found = programs.find("perl");
    const perl = found && isBelow(realpathSync(found), "/usr") ? realpathSync(found) : undefined;
    const [help, hasLandlock] = await Promise.all([runToEnd([bwrap, "--help"]), perl && canGuardSockets(perl)]);
    const guard = perl && hasLandlock ? guardSockets(perl) : [];
    const refuseUnixSockets = !hasLandlock && (access.readsHost || access.grants.length > 0);

    const user = { uid: process.getuid?.() || STAND_IN_FOR_ROOT, gid: process.getgid?.() || STAND_IN_FOR_ROOT };
    const { args, extra, inputs } = invocation(
      {
        steps: planMounts({ access, ...request, files: generatedFiles(user) }, realHost),
        user,
        filter: seccompFilter(process.arch, { refuseUnixSockets }),
        canSizeTmpfs: help.includes("--size"),
      },
      opened,
    );
    const enclosure = spawnEnclosure([bwrap, ...args, "--", ...guard, "bash", ...ENTRY_ARGS], extra, site.cleanup);
    // bubblewrap ends its set-up by moving into a second user namespace, which has no say over the network.
    // It cannot get that far without its inputs, so the first one is caught before they are sent.
    const namespaces = await catchNamespaces(enclosure, opened);
    for (const [fd, content] of inputs) enclosure.child.pipe(fd).resume().end(content);
    await enclosure.standing;
    return { enclosure, namespaces, hasLandlock: Boolean(hasLandlock) };
  }

  /** Brings the network up. `obstacle` says why an open one has no routes. */
  async function connect(site: Site, namespaces: Namespaces) {
    const { network: mode, egress } = site.request.confinement;
    const tools = { bash: programs.need("bash"), nsenter: programs.need("nsenter"), socat: programs.need("socat") };
    const network = createNetwork(tools, namespaces, site.cleanup);
    const socket = join(site.scratch.path, "gateway.sock");
    await once(site.openGateway().listen(socket), "listening");

    const helpers: Child[] = [];
    let obstacle: string | undefined;
    if (mode === "open") {
      try {
        const slirp4netns = programs.find("slirp4netns");
        if (!slirp4netns || !programs.find("ip")) throw new Error("slirp4netns or ip is not installed");
        accessSync("/dev/net/tun", constants.R_OK | constants.W_OK);
        helpers.push(await network.plugIn(slirp4netns));
      } catch (error) {
        obstacle = messageOf(error).trim().replaceAll("\n", "; ");
        log.warn({ obstacle }, "Only proxy-aware clients have a network in this sandbox");
      }
    }
    const isRouted = mode === "open" && obstacle === undefined;
    const plan = planNetwork(egress, isRouted ? { refused: [...REFUSED_RANGES, ...hostAddresses()] } : undefined);
    if (plan.setup.length > 0) await network.configure(programs.need("ip"), plan.setup);
    helpers.push(await network.relay(plan, socket));
    return { plan, obstacle, helpers };
  }

  return async (site) => {
    if (process.platform !== "linux")
      throw refusal("bubblewrap runs on Linux only. Set TANDEM_SANDBOX=sandbox-runtime.");
    const { access, request } = site;
    using opened = new DisposableStack();
    const { enclosure, namespaces, hasLandlock } = await enclose(site, opened);
    const { plan, obstacle, helpers } = await connect(site, namespaces);
    // A sandbox that has lost its network is of no use, and the next one gets a new network.
    for (const helper of helpers) helper.ended.then(enclosure.child.kill);

    return {
      child: enclosure.child,
      program: INSIDE.program(request.program),
      companions: [],
      inside: {
        cwd: access.grants.find(({ field }) => field === "workspace")?.target ?? INSIDE.workspace,
        session: INSIDE.session,
        inbox: INSIDE.inbox,
        gatewayUrl: `http://127.0.0.1:${plan.gatewayPort}`,
      },
      env: baseEnvironment(request.confinement, {
        ...INSIDE,
        tmp: "/tmp",
        proxy: plan.needsProxy ? { port: plan.gatewayPort } : undefined,
      }),
      findings: [networkFinding(obstacle), socketFinding(hasLandlock)],
    };
  };
}

async function catchNamespaces({ initPid, child }: Enclosure, opened: DisposableStack): Promise<Namespaces> {
  const pid = await initPid;
  try {
    if (pid) return openNamespaces(pid, opened);
  } catch (error) {
    if (!hasCode(error, "ENOENT", "ESRCH")) throw error;
  }
  throw new Error((await child.ended).stderr);
}

function generatedFiles({ uid, gid }: { uid: number; gid: number }): Record<string, string> {
  return {
    "/etc/passwd": `agent:x:${uid}:${gid}:Tandem agent:${INSIDE.home}:/bin/bash\n`,
    "/etc/group": `agent:x:${gid}:\n`,
    "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "/etc/resolv.conf": `nameserver ${SLIRP.nameServer}\n`,
    [INSIDE.gitConfig]: GIT_CONFIG,
  };
}

function networkFinding(obstacle: string | undefined): Finding {
  const check = "sandbox network";
  if (obstacle === undefined) return { check, status: "ok", detail: "An open network serves any TCP or UDP client." };
  return {
    check,
    status: "warn",
    detail: `An open network serves only proxy-aware clients (${obstacle}).`,
    fix: "Install slirp4netns and iproute2, and let this user open /dev/net/tun (in Docker, `--device /dev/net/tun`).",
  };
}

function socketFinding(hasLandlock: boolean): Finding {
  const detail = hasLandlock
    ? "The host's Unix sockets are out of reach, and an agent's own work."
    : "The host's Unix sockets are out of reach. An agent with host folders cannot make its own either, " +
      "which takes Perl and Landlock 9.";
  return { check: "sandbox sockets", status: "ok", detail };
}
