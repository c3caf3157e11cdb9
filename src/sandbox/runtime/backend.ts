import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Backend, Built, Layout, Site } from "../backend.ts";
import { spawnEnclosure } from "../enclosure.ts";
import { CAPS, ENTRY_ARGS, quote } from "../entry.ts";
import { baseEnvironment, GIT_CONFIG } from "../environment.ts";
import { type Host, realHost } from "../host.ts";
import { type Linux, type MountTools, networkFinding } from "../linux/linux.ts";
import { isLoopback, listedAddresses } from "../listed-addresses.ts";
import type { Programs } from "../programs.ts";
import { linuxSystemFiles, MACOS_SYSTEM_FILES } from "../system-files.ts";
import { type Policy, planPolicy } from "./policy.ts";
import { linuxOptions, macOSCommand } from "./wrap.ts";

const PROXY_ONLY = "sandbox-runtime has no other way out";
const ACCOUNTS_AND_NAMES = ["/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf"];

/** The library hides a folder under a writable tmpfs, which has no need of room. */
const COVER_BYTES = 4096;

type Standing = Pick<Built, "child" | "findings" | "holdsLinks"> & {
  tmp: string;
  proxy: { port: number; secret?: string };
};

/** `scratch` is what the sandbox has of its scratch folder. */
function policyFor(
  { access, folders, program }: Layout,
  host: Host,
  scratch?: { gitConfig: string; tmp: string },
): Policy {
  const own = { folders, readable: scratch ? [program, scratch.gitConfig] : [program] };
  if (process.platform === "darwin") {
    const writable = scratch ? [scratch.tmp] : [];
    return planPolicy(access, { ...own, system: MACOS_SYSTEM_FILES, volatile: [], writable, hidesBy: "denying" });
  }
  const system = [...linuxSystemFiles(host), ...ACCOUNTS_AND_NAMES];
  return planPolicy(access, { ...own, system, volatile: ["/run", "/tmp"], writable: [], hidesBy: "covering" });
}

export function createSandboxRuntime(linux: Linux, programs: Programs): Backend {
  /**
   * The library lays out the files. Its own relay and socket filter are left out: the filter lets datagrams through,
   * and gives a root daemon's agent a writable /proc/sys.
   */
  async function onLinux(site: Site, policy: Policy): Promise<Standing> {
    async function mounts({ tmpfs }: MountTools): Promise<string[]> {
      const options = await linuxOptions(policy, programs);
      return options.flatMap((word, index) => {
        if (options[index - 1] === "--tmpfs") return tmpfs(word, word === "/tmp" ? CAPS.tmpBytes : COVER_BYTES);
        return word === "--tmpfs" ? [] : [word];
      });
    }
    const { child, findings, holdsLinks, gatewayPort } = await linux(site, { mounts, proxyOnly: PROXY_ONLY });
    return { child, findings, holdsLinks, tmp: "/tmp", proxy: { port: gatewayPort } };
  }

  /** All programs share one loopback here, so the gateway knows the caller by a secret. */
  async function onMacOS(site: Site, policy: Policy, tmp: string): Promise<Standing> {
    mkdirSync(tmp);
    const secret = randomBytes(24).toString("hex");
    const server = site.openGateway(secret).listen(0, "127.0.0.1");
    await once(server, "listening");
    const { port } = server.address() as AddressInfo;
    const local = listedAddresses(site.request.confinement.egress).withPort.filter(({ host }) => isLoopback(host));
    const ports = [port, ...local.map((rule) => rule.port)];

    const entry = `exec ${quote("bash", ...ENTRY_ARGS)}`;
    const command = await macOSCommand(entry, policy, ports, programs, site.request.pty !== undefined);
    const { child, standing } = spawnEnclosure(command, [], site.cleanup);
    await standing;
    return { child, findings: [networkFinding(PROXY_ONLY)], holdsLinks: false, tmp, proxy: { port, secret } };
  }

  async function build(site: Site): Promise<Built> {
    const { folders, confinement, program } = site.request;
    const gitConfig = join(site.scratch.path, "gitconfig");
    writeFileSync(gitConfig, GIT_CONFIG);
    const enclose = process.platform === "darwin" ? onMacOS : onLinux;
    const scratch = { gitConfig, tmp: join(site.scratch.path, "tmp") };
    const policy = policyFor({ access: site.access, folders, program }, realHost, scratch);
    const { tmp, proxy, ...standing } = await enclose(site, policy, scratch.tmp);
    return {
      ...standing,
      program,
      inside: {
        cwd: site.access.workspace ?? folders.workspace,
        session: folders.session,
        inbox: folders.inbox,
        outputs: folders.outputs,
        gatewayUrl: `http://127.0.0.1:${proxy.port}${proxy.secret ? `/${proxy.secret}` : ""}`,
      },
      env: baseEnvironment(confinement, { home: folders.home, tmp, gitConfig, proxy }),
    };
  }

  return { build, check: (layout, host) => void policyFor(layout, host) };
}
