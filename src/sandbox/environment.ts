import { type Confinement, gitIdentity } from "../core/agent.ts";
import { isLoopback, listedAddresses } from "./listed-addresses.ts";

const SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin"];
/** Homebrew comes first, since Apple's git and python3 work only where Xcode or its tools are installed. */
const MACOS_PATH = ["/opt/homebrew/bin", ...SYSTEM_PATH];
const LINUX_PATH = [...SYSTEM_PATH, "/run/current-system/sw/bin"];

/** Given as git's system-wide file, so that a repository's own identity, or the agent's, comes first. */
export function gitConfigFor(gitAuthor?: string): string {
  const { name, email } = gitIdentity(gitAuthor);
  const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&")}"`;
  return `[user]\n\tname = ${quoted(name)}\n\temail = ${quoted(email)}\n[safe]\n\tdirectory = *\n`;
}

export interface EnvironmentOptions {
  home: string;
  tmp: string;
  gitConfig: string;
  /** Tandem's own programs, which come first on PATH. */
  bin?: string;
  /** The gateway as an HTTP proxy, when clients have to use it. */
  proxy?: { port: number; secret?: string };
}

/** The variables that every sandbox starts with. */
export function baseEnvironment(
  { path, egress }: Confinement,
  { home, tmp, gitConfig, bin, proxy }: EnvironmentOptions,
): Record<string, string> {
  const isMac = process.platform === "darwin";
  const env = {
    HOME: home,
    USER: "agent",
    LOGNAME: "agent",
    LANG: isMac ? "en_US.UTF-8" : "C.UTF-8",
    PATH: [...(bin ? [bin] : []), ...path, ...(isMac ? MACOS_PATH : LINUX_PATH)].join(":"),
    // Without it Claude Code takes zsh wherever that is installed, in which many a line of bash fails.
    ...(!isMac && { SHELL: "/bin/bash" }),
    TMPDIR: tmp,
    // zsh keeps here-documents here, whatever TMPDIR says.
    TMPPREFIX: `${tmp}/zsh`,
    CLAUDE_CODE_TMPDIR: tmp,
    GIT_CONFIG_SYSTEM: gitConfig,
    // Apple's stubs would otherwise try to keep a cache in the owner's temporary folder.
    ...(isMac && { xcrun_db: `${tmp}/xcrun_db` }),
  };
  if (!proxy) return env;

  const { port, secret } = proxy;
  const url = `http://${secret ? `agent:${secret}@` : ""}127.0.0.1:${port}`;
  // Loopback is the sandbox's own, unless the owner listed all of the host's. The gateway is always direct.
  const own = listedAddresses(egress).whole.some(isLoopback) ? [] : ["localhost", "127.0.0.1", "::1"];
  const direct = [...own, `127.0.0.1:${port}`].join(",");
  return {
    ...env,
    HTTP_PROXY: url,
    HTTPS_PROXY: url,
    ALL_PROXY: url,
    NO_PROXY: direct,
    http_proxy: url,
    https_proxy: url,
    all_proxy: url,
    no_proxy: direct,
    NODE_USE_ENV_PROXY: "1",
    ...(!isMac && { GIT_SSH_COMMAND: `ssh -o ProxyCommand='socat - PROXY:127.0.0.1:%h:%p,proxyport=${port}'` }),
  };
}
