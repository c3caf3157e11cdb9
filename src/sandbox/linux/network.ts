import { accessSync, constants } from "node:fs";
import { createServer, isIP, type Server, type Socket } from "node:net";
import ipaddr from "ipaddr.js";
import { messageOf } from "../../core/errors.ts";
import type { ListeningPort } from "../../core/ports/preview.ts";
import { hostAddresses, REFUSED_RANGES } from "../../gateway/addresses.ts";
import type { Destination } from "../../gateway/egress.ts";
import type { BuildContext } from "../backend.ts";
import { type Child, type Descriptor, startChild, startHelper } from "../child.ts";
import type { Namespaces } from "../outer-process.ts";
import type { Programs } from "../programs.ts";
import { SCRIPTS } from "../scripts.ts";
import type { Bound } from "./listening.ts";
import { type NetworkPlan, planNetwork, SLIRP } from "./network-plan.ts";
import { type RefusalWatcher, reportRefusals } from "./refusals.ts";

export interface Connection extends Pick<NetworkPlan, "gatewayPort" | "needsProxy"> {
  /** Carries the traffic of an open network. */
  slirp?: Child;
  /** Why an open network has no routes. */
  blocked?: string;
  leaksMulticast: boolean;
  /** Leaves out the daemon's, which lead to the gateway and the host, and gives a way to reach the rest. */
  ownPorts(bound: Bound[]): ListeningPort[];
}

interface ConnectOptions {
  namespaces: Namespaces;
  programs: Programs;
  proxyOnly: string | undefined;
  watchRefusals: RefusalWatcher;
}

/** `Namespaces`, as a helper finds them. */
const [USER, NET] = ["/proc/self/fd/3", "/proc/self/fd/4"];

const [AF_INET, AF_INET6] = [2, 10];

/** What listen.pl does, for a host without Perl. It takes ten times as long to start. */
const LISTEN_IN_NODE = `for (const address of JSON.parse(process.argv[1])) {
  const server = (await import("node:net")).createServer();
  await new Promise((sent) => server.listen(address, () => process.send("", server, sent)));
}
process.exit();`;

/**
 * Brings a sandbox's network up from outside. The helpers share that one namespace with the agent, who can neither
 * signal them nor undo what they set up. The daemon itself accepts on the gateway's port and the forwarded ones, so no
 * relay runs in between.
 */
export async function connect(
  context: BuildContext,
  { namespaces, programs, proxyOnly, watchRefusals }: ConnectOptions,
): Promise<Connection> {
  const { network, egress } = context.request.confinement;
  const gateway = context.openGateway();

  const startInside = (command: string[], extra: Descriptor[] = [], env = {}) =>
    startHelper(context.cleanup, command, [namespaces.user, namespaces.net, ...extra], env);

  const enter = () => [programs.need("nsenter"), `--user=${USER}`, `--net=${NET}`, "--preserve-credentials"];

  /** Gives the sandbox a network device. Nothing leaves through it until it has routes. */
  function startSlirp(): Child {
    if (proxyOnly) throw new Error(proxyOnly);
    const slirp4netns = programs.find("slirp4netns");
    if (!slirp4netns || !programs.find("ip")) throw new Error("slirp4netns or ip is not installed");
    accessSync("/dev/net/tun", constants.R_OK | constants.W_OK);
    const options = [
      "--disable-host-loopback",
      "--enable-seccomp",
      `--mtu=${SLIRP.mtu}`,
      "--exit-fd=0",
      "--ready-fd=5",
    ];
    return startInside(
      [slirp4netns, ...options, "--netns-type=path", `--userns-path=${USER}`, NET, SLIRP.device],
      ["pipe"],
    );
  }

  /** Sets the routes, and has the gateway listen on its own port and on every forwarded one. With a device, it waits for `go`. */
  function startListening({ isRouted }: { isRouted: boolean }) {
    const plan = planNetwork(egress, isRouted ? { refused: [...REFUSED_RANGES, ...hostAddresses()] } : undefined);
    const { gatewayPort, forwards, setup } = plan;
    const addresses = [{ host: "127.0.0.1", port: gatewayPort }, ...forwards];
    const perl = programs.perl();
    const watcher = isRouted && perl ? [watchRefusals(perl, context.cleanup)] : [];
    const listener = perl
      ? [perl, "-e", SCRIPTS.listen, process.arch, isRouted ? SLIRP.address : "", ...addresses.map(socketAddress)]
      : [process.execPath, "--input-type=module", "-e", LISTEN_IN_NODE, JSON.stringify(addresses)];
    const routes =
      setup.length > 0
        ? [programs.need("bash"), "--norc", "-c", SCRIPTS.routes, "routes", programs.need("ip"), setup.join("\n")]
        : [];
    // Some builds of Node stop at OpenSSL's settings if they may not read them.
    const env = { IS_ROUTED: isRouted ? "yes" : "", OPENSSL_CONF: "/dev/null" };
    const child = startInside([...enter(), ...routes, ...listener], ["ipc", ...watcher], env);

    let received = 0;
    child.onServer((socket: Server) => {
      const forward = forwards[received++ - 1];
      const server = forward
        ? createServer({ allowHalfOpen: true, noDelay: true }, (client) => gateway.forward(client, forward))
        : gateway.server;
      // A connection that cannot be accepted, for want of descriptors, must not end the daemon.
      server.on("error", () => {}).listen(socket);
      if (context.cleanup.disposed) server.close();
      else if (forward) context.cleanup.defer(() => void server.close());
    });
    const report = context.cleanup.adopt(child.pipe(1), (pipe) => void pipe.destroy());
    reportRefusals(report, context.request);

    async function go() {
      child.pipe(0).end("\n");
      const [{ code, stderr }] = await Promise.all([child.ended, child.disconnected()]);
      if (code !== 0 || received < addresses.length) throw new Error(stderr);
      return { ...plan, leaksMulticast: stderr.includes("multicast is not blocked") };
    }
    return { go, cancel: child.kill };
  }

  /** The two helpers start side by side, since a turn waits for both. Gives why there is no device, if there is none. */
  async function startRouted() {
    let listening: ReturnType<typeof startListening> | undefined;
    try {
      const slirp = startSlirp();
      listening = startListening({ isRouted: true });
      await slirp.said(5);
      return { slirp, listening };
    } catch (error) {
      listening?.cancel();
      return { blocked: messageOf(error).trim().replaceAll("\n", "; ") || "slirp4netns did not start" };
    }
  }

  /** The helper ends when either side closes, so it needs no cleaning up. */
  function connectInside({ address, port }: Bound): Socket {
    // The numbers of the namespaces' descriptors may stand for other files by now.
    if (context.cleanup.disposed) throw new Error("The sandbox has ended");
    const target = isIP(address) === 6 ? `TCP6:[${address}]:${port}` : `TCP4:${address}:${port}`;
    const command = [...enter(), programs.need("socat"), "-t", "5", "FD:5", `${target},nodelay`];
    return startChild(command, [namespaces.user, namespaces.net, "pipe"]).pipe(5);
  }

  const { slirp, blocked, listening } = (network === "open" && (await startRouted())) || {};
  const plan = await (listening ?? startListening({ isRouted: false })).go();
  const daemons = [plan.gatewayPort, ...plan.forwards.map(({ port }) => port)];
  const ownPorts = (bound: Bound[]) =>
    bound
      .filter(({ port }) => !daemons.includes(port) && !context.cleanup.disposed)
      .map((one) => ({ ...one, connect: () => connectInside(one) }));
  return { ...plan, blocked, ownPorts, slirp };
}

/** A `sockaddr_in` or `sockaddr_in6`, in hex. */
function socketAddress({ host, port }: Destination): string {
  const isV6 = isIP(host) === 6;
  const address = Buffer.alloc(isV6 ? 28 : 16);
  address.writeUInt16LE(isV6 ? AF_INET6 : AF_INET);
  address.writeUInt16BE(port, 2);
  address.set(ipaddr.parse(host).toByteArray(), isV6 ? 8 : 4);
  return address.toString("hex");
}
