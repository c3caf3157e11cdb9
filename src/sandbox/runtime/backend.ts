import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Backend, Built, Site } from "../backend.ts";
import { spawnEnclosure } from "../enclosure.ts";
import { CAPS, ENTRY_ARGS, quote } from "../entry.ts";
import { baseEnvironment, GIT_CONFIG } from "../environment.ts";
import { realHost } from "../host.ts";
import { type Linux, type MountTools, networkFinding } from "../linux/linux.ts";
import { isLoopback, listedAddresses } from "../listed-addresses.ts";
import type { Programs } from "../programs.ts";
import { linuxSystemFiles, MACOS_SYSTEM_FILES } from "../system-files.ts";
import { type Needs, planPolicy } from "./policy.ts";
import { linuxOptions, macOSCommand } from "./wrap.ts";

const PROXY_ONLY = "sandbox-runtime has no other way out";
const ACCOUNTS_AND_NAMES = ["/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf"];

/** The library hides a folder under a writable tmpfs, which has no need of room. */
const COVER_BYTES = 4096;

type Standing = Pick<Built, "child" | "findings"> & { tmp: string; proxy: { port: number; secret?: string } };
type OwnFiles = Pick<Needs, "folders" | "readable">;

export function createSandboxRuntime(linux: Linux, programs: Programs): Backend {
  /**
   * The library lays out the files. Its own relay and socket filter are left out: the filter lets datagrams through,
   * and gives a root daemon's agent a writable /proc/sys.
   */
  async function onLinux(site: Site, own: OwnFiles): Promise<Standing> {
    const system = [...linuxSystemFiles(realHost), ...ACCOUNTS_AND_NAMES];
    const policy = planPolicy(site.access, {
      ...own,
      system,
      volatile: ["/run", "/tmp"],
      writable: [],
      hidesBy: "covering",
    });
    async function mounts({ tmpfs }: MountTools): Promise<string[]> {
      const options = await linuxOptions(policy, programs);
      return options.flatMap((word, index) => {
        if (options[index - 1] === "--tmpfs") return tmpfs(word, word === "/tmp" ? CAPS.tmpBytes : COVER_BYTES);
        return word === "--tmpfs" ? [] : [word];
      });
    }
    const { child, findings, gatewayPort } = await linux(site, { mounts, proxyOnly: PROXY_ONLY });
    return { child, findings, tmp: "/tmp", proxy: { port: gatewayPort } };
  }

  /** All programs share one loopback here, so the gateway knows the caller by a secret. */
  async function onMacOS(site: Site, own: OwnFiles): Promise<Standing> {
    const tmp = join(site.scratch.path, "tmp");
    mkdirSync(tmp);
    const policy = planPolicy(site.access, {
      ...own,
      system: MACOS_SYSTEM_FILES,
      volatile: [],
      writable: [tmp],
      hidesBy: "denying",
    });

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
    return { child, findings: [networkFinding(PROXY_ONLY)], tmp, proxy: { port, secret } };
  }

  return async (site) => {
    const { folders, confinement, program } = site.request;
    const gitConfig = join(site.scratch.path, "gitconfig");
    writeFileSync(gitConfig, GIT_CONFIG);
    const enclose = process.platform === "darwin" ? onMacOS : onLinux;
    const { child, findings, tmp, proxy } = await enclose(site, { folders, readable: [program, gitConfig] });
    return {
      child,
      findings,
      program,
      inside: {
        cwd: site.access.workspace ?? folders.workspace,
        session: folders.session,
        inbox: folders.inbox,
        gatewayUrl: `http://127.0.0.1:${proxy.port}${proxy.secret ? `/${proxy.secret}` : ""}`,
      },
      env: baseEnvironment(confinement, { home: folders.home, tmp, gitConfig, proxy }),
    };
  };
}
