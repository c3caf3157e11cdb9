import type { Confinement } from "../model/reach.ts";
import { isLoopback, listedAddresses } from "./listed-addresses.ts";

const SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin"];
const PLATFORM_PATH = { darwin: "/opt/homebrew/bin", other: "/run/current-system/sw/bin" };

/** Given as git's system-wide file, so that a repository's own identity, or the agent's, comes first. */
export const GIT_CONFIG = "[user]\n\tname = Tandem agent\n\temail = agent@tandem.invalid\n[safe]\n\tdirectory = *\n";

export interface Surroundings {
  home: string;
  tmp: string;
  gitConfig: string;
  /** The gateway as an HTTP proxy, when clients have to use it. */
  proxy?: { port: number; secret?: string };
}

/** The variables that every sandbox starts with. */
export function baseEnvironment(
  { path, egress }: Confinement,
  { home, tmp, gitConfig, proxy }: Surroundings,
): Record<string, string> {
  const isMac = process.platform === "darwin";
  const env = {
    HOME: home,
    USER: "agent",
    LOGNAME: "agent",
    LANG: isMac ? "en_US.UTF-8" : "C.UTF-8",
    PATH: [...path, ...SYSTEM_PATH, PLATFORM_PATH[isMac ? "darwin" : "other"]].join(":"),
    TMPDIR: tmp,
    CLAUDE_CODE_TMPDIR: tmp,
    GIT_CONFIG_SYSTEM: gitConfig,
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
