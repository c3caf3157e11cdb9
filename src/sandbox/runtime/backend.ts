import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { GitFolder } from "../../core/ports/sandbox.ts";
import type { Backend, BuildContext, Built, Layout, Running } from "../backend.ts";
import { psMeter } from "../caps/meter.ts";
import { startHelper } from "../child.ts";
import { ENTRY_ARGS, quote, TMP_BYTES } from "../entry.ts";
import { baseEnvironment, gitConfigFor } from "../environment.ts";
import { type Host, realHost } from "../host.ts";
import { type Linux, type MountTools, networkFinding } from "../linux/linux.ts";
import { isLoopback, listedAddresses } from "../listed-addresses.ts";
import { spawnOuterProcess } from "../outer-process.ts";
import type { Programs } from "../programs.ts";
import { SCRIPTS } from "../scripts.ts";
import { LINUX_VOLATILE, linuxSystemFiles, MACOS_DEVICES, MACOS_SYSTEM_FILES } from "../system-files.ts";
import { type Policy, planPolicy } from "./policy.ts";
import { linuxOptions, macOSCommand } from "./wrap.ts";

const PROXY_ONLY = "sandbox-runtime has no other way out";
const ACCOUNTS_AND_NAMES = ["/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf"];

/** The library hides a folder under a writable tmpfs, which has no need of room. */
const COVER_BYTES = 4096;

type RunningSandbox = Running & {
  tmp: string;
  bin?: string;
  proxy: { port: number; secret?: string };
};

/** `scratch` is what the sandbox has of its scratch folder. */
export function policyFor(
  { access, folders, program }: Layout,
  host: Host,
  scratch?: { gitConfig: string; tmp: string; bin: string },
): Policy {
  const own = { folders, readable: scratch ? [program, scratch.gitConfig] : [program] };
  if (process.platform === "darwin") {
    const writable = scratch ? [scratch.tmp] : [];
    const readable = [...own.readable, ...MACOS_DEVICES, ...(scratch ? [scratch.bin] : [])];
    // /dev has the owner's terminals.
    const needs = { folders, readable, writable, system: MACOS_SYSTEM_FILES, volatile: ["/dev"] };
    return planPolicy(access, { ...needs, hidesBy: "denying" });
  }
  const system = [...linuxSystemFiles(host), ...ACCOUNTS_AND_NAMES];
  return planPolicy(access, { ...own, system, volatile: LINUX_VOLATILE, writable: [], hidesBy: "covering" });
}

/** Puts git-wrapper.sh in the folder `bin` as `git`, with the list that it reads. */
export function installGitWrapper(bin: string, gitFolders: GitFolder[]): void {
  const pairs = gitFolders.map(({ replaces, own }) => (replaces ? `${replaces}\0${own}\0` : ""));
  writeFileSync(join(bin, "repositories"), pairs.join(""));
  writeFileSync(join(bin, "git"), SCRIPTS.gitWrapper, { mode: 0o755 });
}

export function createSandboxRuntime(linux: Linux, programs: Programs): Backend {
  /**
   * The library lays out the files. Its own relay and socket filter are left out: the filter lets datagrams through,
   * and gives a root daemon's agent a writable /proc/sys.
   */
  async function onLinux(context: BuildContext, policy: Policy): Promise<RunningSandbox> {
    async function mounts({ tmpfs }: MountTools): Promise<string[]> {
      const options = await linuxOptions(policy, programs);
      return options.flatMap((word, index) => {
        if (options[index - 1] === "--tmpfs") return tmpfs(word, word === "/tmp" ? TMP_BYTES : COVER_BYTES);
        return word === "--tmpfs" ? [] : [word];
      });
    }
    const { gatewayPort, needsProxy: _, ...running } = await linux(context, { mounts, proxyOnly: PROXY_ONLY });
    return { ...running, tmp: "/tmp", proxy: { port: gatewayPort } };
  }

  /** All programs share one loopback here, so the gateway knows the caller by a secret. */
  async function onMacOS(
    context: BuildContext,
    policy: Policy,
    { tmp, bin }: { tmp: string; bin: string },
  ): Promise<RunningSandbox> {
    for (const folder of [tmp, bin]) mkdirSync(folder);
    installGitWrapper(bin, context.access.gitFolders);
    const secret = randomBytes(24).toString("hex");
    const server = context.openGateway(secret).server.listen(0, "127.0.0.1");
    await once(server, "listening");
    const { port } = server.address() as AddressInfo;
    const local = listedAddresses(context.request.confinement.egress).withPort.filter(({ host }) => isLoopback(host));
    const ports = [port, ...local.map((rule) => rule.port)];

    const entry = `exec ${quote("bash", ...ENTRY_ARGS)}`;
    const command = await macOSCommand(entry, policy, ports, programs, context.request.pty !== undefined);
    const { child, ready } = spawnOuterProcess(command, [], context.cleanup);
    await ready;
    return {
      ...{ child, findings: [networkFinding(PROXY_ONLY)], tmp, bin, proxy: { port, secret } },
      // Seatbelt protects a path, whatever file is there.
      makeReadOnly: async () => {},
      listProcesses: () => undefined,
      listening: () => [],
      meter: psMeter("/bin/ps", child.pid ?? 0, context.caps),
      startReader: (command) => startHelper(context.cleanup, command),
    };
  }

  async function build(context: BuildContext): Promise<Built> {
    const { folders, confinement, program } = context.request;
    const gitConfig = join(context.scratch.path, "gitconfig");
    writeFileSync(gitConfig, gitConfigFor(confinement.gitAuthor));
    const startSandbox = process.platform === "darwin" ? onMacOS : onLinux;
    const scratch = { gitConfig, tmp: join(context.scratch.path, "tmp"), bin: join(context.scratch.path, "bin") };
    const policy = policyFor({ access: context.access, folders, program }, realHost, scratch);
    const { tmp, bin, proxy, ...running } = await startSandbox(context, policy, scratch);
    return {
      ...running,
      program,
      inside: {
        cwd: context.access.workspace ?? folders.workspace,
        session: folders.session,
        inbox: folders.inbox,
        outputs: folders.outputs,
        loaded: folders.loaded,
        extensions: context.access.extensions,
        gatewayUrl: `http://127.0.0.1:${proxy.port}${proxy.secret ? `/${proxy.secret}` : ""}`,
      },
      env: baseEnvironment(confinement, { home: folders.home, tmp, bin, gitConfig, proxy }),
    };
  }

  return { build, check: (layout, host) => void policyFor(layout, host) };
}
