import { closeSync, openSync } from "node:fs";
import { type Child, runToEnd, startChild } from "../child.ts";
import { quote } from "../entry.ts";
import { forwarder, type NetworkPlan, SLIRP } from "../network-plan.ts";

/** Descriptors of a sandbox's network namespace, and of the user namespace that governs it. */
export type Namespaces = [user: number, net: number];

export interface NetworkTools {
  bash: string;
  nsenter: string;
  socat: string;
}

/** Caps the processes that an agent can cause outside its sandbox by opening connections. */
const MAX_CONNECTIONS = 256;

export function openNamespaces(pid: number, opened: DisposableStack): Namespaces {
  const open = (name: string) => opened.adopt(openSync(`/proc/${pid}/ns/${name}`, "r"), closeSync);
  return [open("user"), open("net")];
}

/**
 * Works on a sandbox's network from outside: these programs share that one namespace with the agent, who can
 * neither signal them nor undo what they set up. Each ends when its stdin closes, so none outlives the daemon.
 */
export function createNetwork(tools: NetworkTools, namespaces: Namespaces, cleanup: AsyncDisposableStack) {
  const [user, net] = ["/proc/self/fd/3", "/proc/self/fd/4"];
  const enter = [tools.nsenter, `--user=${user}`, `--net=${net}`, "--preserve-credentials"];

  function keep(command: string[], ...extra: "pipe"[]): Child {
    const child = startChild(command, [...namespaces, ...extra]);
    cleanup.defer(async () => {
      child.kill();
      await child.ended;
    });
    return child;
  }

  return {
    /** Resolves once the gateway's port and every forwarded port listen. */
    async relay({ gatewayPort, forwards }: NetworkPlan, gatewaySocket: string): Promise<Child> {
      const listen = `fork,nodelay,backlog=1024,max-children=${MAX_CONNECTIONS}`;
      const relays = [
        [`TCP4-LISTEN:${gatewayPort},bind=127.0.0.1,${listen}`, `UNIX-CONNECT:${gatewaySocket}`],
        ...forwards.map((forward) => forwarder(forward, gatewayPort, listen)),
      ];
      const script = [
        ...relays.map((ends) => `{ ${quote(tools.socat, "-d", "-d", "-t", "60", ...ends)}; kill -KILL 0; } &`),
        "read -r; kill -KILL 0",
      ];
      const child = keep([...enter, tools.bash, "--norc", "-c", script.join("\n")]);
      await child.said(2, (log) => log.split("listening on").length > relays.length);
      return child;
    },

    /** Gives the sandbox a network device. Nothing leaves through it until `configure` adds routes. */
    async plugIn(slirp4netns: string): Promise<Child> {
      const options = ["--disable-host-loopback", "--enable-seccomp", "--mtu=65520", "--exit-fd=0", "--ready-fd=5"];
      const child = keep(
        [slirp4netns, ...options, "--netns-type=path", `--userns-path=${user}`, net, SLIRP.device],
        "pipe",
      );
      await child.said(5).catch((error) => {
        child.kill();
        throw error;
      });
      return child;
    },

    async configure(ip: string, commands: string[]): Promise<void> {
      if (commands.length > 0) await runToEnd([...enter, ip, "-batch", "-"], `${commands.join("\n")}\n`, namespaces);
    },
  };
}
