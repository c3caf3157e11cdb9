import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Finding } from "../../model/finding.ts";
import type { Backend, Site } from "../backend.ts";
import { spawnEnclosure } from "../enclosure.ts";
import { ENTRY_ARGS, FD, quote } from "../entry.ts";
import { baseEnvironment, GIT_CONFIG } from "../environment.ts";
import { realHost } from "../host.ts";
import { addressesWithPorts, forwarder, isLoopback } from "../network-plan.ts";
import type { Programs } from "../programs.ts";
import { linuxSystemFiles, MACOS_SYSTEM_FILES } from "../system-files.ts";
import { planPolicy } from "./policy.ts";
import { LINUX_PROXY_PORT, loadLinuxWrapper, wrapForMacOS } from "./wrap.ts";

const FINDINGS: Finding[] = [
  {
    check: "sandbox network",
    status: "warn",
    detail: "Under sandbox-runtime an open network serves only proxy-aware clients.",
    fix: "For any TCP or UDP client, use the bubblewrap backend on Linux.",
  },
  {
    check: "sandbox sockets",
    status: "ok",
    detail: "An agent can use no Unix socket, neither the host's nor its own.",
  },
];

const ACCOUNTS_AND_NAMES = ["/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf"];

export function createSandboxRuntime(programs: Programs): Backend {
  /** On Linux the gateway knows the caller by its socket, which the library relays to a port inside. */
  async function onLinux(site: Site, needs: SharedNeeds) {
    const socket = join(site.scratch.path, "gateway.sock");
    await once(site.openGateway().listen(socket), "listening");
    const tools = { bwrap: programs.need("bwrap"), socat: programs.need("socat"), bash: programs.need("bash") };
    const { helper, wrap } = await loadLinuxWrapper();
    const policy = planPolicy(site.access, {
      ...needs,
      system: [...linuxSystemFiles(realHost), ...ACCOUNTS_AND_NAMES],
      volatile: ["/run", "/tmp"],
      readable: [...needs.readable, socket, helper],
    });
    const command = await wrap({ ...tools, command: needs.entry, policy, socket, infoFd: FD.info });
    const companions = needs.forwards.map((forward) => [
      "socat",
      ...["-t", "60", ...forwarder(forward, LINUX_PROXY_PORT, "fork,nodelay")],
    ]);
    return { command, companions, proxy: { port: LINUX_PROXY_PORT, secret: undefined } };
  }

  /** On macOS all programs share one loopback, so the gateway knows the caller by a secret. */
  async function onMacOS(site: Site, needs: SharedNeeds) {
    const secret = randomBytes(24).toString("hex");
    const server = site.openGateway(secret).listen(0, "127.0.0.1");
    await once(server, "listening");
    const { port } = server.address() as AddressInfo;
    const policy = planPolicy(site.access, { ...needs, system: MACOS_SYSTEM_FILES, volatile: [] });
    const command = await wrapForMacOS(needs.entry, policy, [port, ...needs.forwards.map(({ port }) => port)]);
    return { command, companions: [], proxy: { port, secret } };
  }

  return async (site) => {
    const { access, request, scratch } = site;
    const { folders, confinement, program } = request;
    const needs = sharedNeeds(site);
    const [tmp, gitConfig] = [join(scratch.path, "tmp"), join(scratch.path, "gitconfig")];
    mkdirSync(tmp);
    writeFileSync(gitConfig, GIT_CONFIG);

    const wrap = process.platform === "darwin" ? onMacOS : onLinux;
    const { command, companions, proxy } = await wrap(site, {
      ...needs,
      readable: [program, gitConfig],
      writable: [tmp],
    });
    const enclosure = spawnEnclosure([programs.need("bash"), "--norc", "-c", command], [], site.cleanup);
    await enclosure.standing;
    return {
      child: enclosure.child,
      program,
      companions,
      inside: {
        cwd: access.grants.find(({ field }) => field === "workspace")?.target ?? folders.workspace,
        session: folders.session,
        inbox: folders.inbox,
        gatewayUrl: `http://127.0.0.1:${proxy.port}${proxy.secret ? `/${proxy.secret}` : ""}`,
      },
      env: baseEnvironment(confinement, { home: folders.home, tmp, gitConfig, proxy }),
      findings: FINDINGS,
    };
  };
}

type SharedNeeds = ReturnType<typeof sharedNeeds> & { readable: string[]; writable: string[] };

function sharedNeeds({ request }: Site) {
  return {
    folders: request.folders,
    entry: `exec ${quote("bash", ...ENTRY_ARGS)}`,
    forwards: addressesWithPorts(request.confinement.egress).filter(({ host }) => isLoopback(host)),
  };
}
