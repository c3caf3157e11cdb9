import { unavailable } from "../diagnosis.ts";
import { quote } from "../entry.ts";
import type { Policy } from "./policy.ts";

// The library's front door, SandboxManager, is one per process: it has one proxy for all sandboxes, takes over
// SIGTERM, and leaves a socat behind after a crash. The two wrappers behind it have none of that. They are not
// its public interface, which is why its version is pinned exactly.

/** Where the library's relay listens inside. */
export const LINUX_PROXY_PORT = 3128;

interface LinuxWrap {
  command: string;
  policy: Policy;
  /** The gateway's. */
  socket: string;
  /** Where bubblewrap is to report the id of the sandbox's process 1. */
  infoFd: number;
  bwrap: string;
  socat: string;
  bash: string;
}

function fileRules({ denyRead, allowRead, allowWrite, denyWrite }: Policy) {
  // The `literal` lists keep a `*` or `[` in a folder's name from being read as a pattern.
  return {
    readConfig: { denyOnly: [], literalDenyOnly: denyRead, literalAllowWithinDeny: allowRead },
    writeConfig: {
      allowOnly: [],
      literalAllowOnly: allowWrite,
      denyWithinAllow: [],
      literalDenyWithinAllow: denyWrite,
      // Here this only turns off the library's own list of protected files, for which it would put placeholders
      // in the daemon's working directory. Writes are still limited to the allowed paths.
      allowByDefault: true as const,
    },
  };
}

/** `helper` is the library's program that shuts off Unix sockets, which must be readable inside. */
export async function loadLinuxWrapper(): Promise<{ helper: string; wrap(options: LinuxWrap): Promise<string> }> {
  const [linux, seccomp] = await Promise.all([
    import("@anthropic-ai/sandbox-runtime/dist/sandbox/linux-sandbox-utils.js"),
    import("@anthropic-ai/sandbox-runtime/dist/sandbox/generate-seccomp-filter.js"),
  ]);
  const helper = seccomp.getApplySeccompBinaryPath();
  // Without it the library would carry on, with the host's sockets in reach.
  if (!helper) throw unavailable({ cause: "sandbox-runtime's apply-seccomp is missing", fix: "Reinstall Tandem." });

  async function wrap({ command, policy, socket, infoFd, bwrap, socat, bash }: LinuxWrap): Promise<string> {
    const wrapped = await linux.wrapCommandWithSandboxLinux({
      command,
      ...fileRules(policy),
      needsNetworkRestriction: true,
      httpSocketPath: socket,
      socksSocketPath: socket,
      socatPath: socat,
      binShell: bash,
    });
    // The library does not divide System V IPC or the host name.
    const added = ["--info-fd", String(infoFd), "--unshare-ipc", "--unshare-uts"];
    if (!wrapped.startsWith("bwrap ")) throw unavailable({ cause: "There are too many mounts", fix: "Remove some." });
    return `exec ${quote(bwrap, ...added)}${wrapped.slice("bwrap".length)}`;
  }
  return { helper, wrap };
}

/** A shell command that runs `command` under Seatbelt, with no network but these loopback ports. */
export async function wrapForMacOS(command: string, policy: Policy, ports: number[]): Promise<string> {
  const macOS = await import("@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js");
  const wrapped = macOS.wrapCommandWithSandboxMacOS({
    command,
    ...fileRules(policy),
    needsNetworkRestriction: true,
    allowLocalPorts: ports,
  });
  return `exec ${wrapped}`;
}
