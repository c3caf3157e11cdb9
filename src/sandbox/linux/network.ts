import { once } from "node:events";
import { accessSync, constants } from "node:fs";
import { isIP, type Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { messageOf } from "../../core/errors.ts";
import type { ListeningPort } from "../../core/ports/preview.ts";
import { hostAddresses, REFUSED_RANGES } from "../../gateway/addresses.ts";
import { judgeDestination } from "../../gateway/egress.ts";
import type { BuildContext } from "../backend.ts";
import { type Child, startChild, startHelper } from "../child.ts";
import type { Namespaces } from "../outer-process.ts";
import type { Programs } from "../programs.ts";
import { SCRIPTS } from "../scripts.ts";
import type { Bound } from "./listening.ts";
import { type NetworkPlan, planNetwork, SLIRP } from "./network-plan.ts";

export interface Connection extends Pick<NetworkPlan, "gatewayPort" | "needsProxy"> {
  /** The programs that carry the traffic. */
  helpers: Child[];
  /** Why an open network has no routes. */
  blocked?: string;
  leaksMulticast: boolean;
  /** Leaves out the relays, which lead to the gateway and the host, and gives a way to reach the rest. */
  ownPorts(bound: Bound[]): ListeningPort[];
}

interface ConnectOptions {
  namespaces: Namespaces;
  programs: Programs;
  proxyOnly: string | undefined;
}

/** `Namespaces`, as a helper finds them. */
const [USER, NET] = ["/proc/self/fd/3", "/proc/self/fd/4"];

/** `max-children` caps the processes that an agent can cause outside its sandbox by opening connections. */
const LISTEN = "fork,nodelay,backlog=1024,max-children=256";

/**
 * Brings a sandbox's network up from outside. The helpers share that one namespace with the agent, who can neither
 * signal them nor undo what they set up. Each ends when its stdin closes, so none outlives the daemon.
 */
export async function connect(
  context: BuildContext,
  { namespaces, programs, proxyOnly }: ConnectOptions,
): Promise<Connection> {
  const { network, egress } = context.request.confinement;

  const startInside = (command: string[], extra: "pipe"[] = [], env = {}) =>
    startHelper(context.cleanup, command, [namespaces.user, namespaces.net, ...extra], env);

  const enter = () => [programs.need("nsenter"), `--user=${USER}`, `--net=${NET}`, "--preserve-credentials"];

  /** Gives the sandbox a network device. Nothing leaves through it until it has routes. */
  async function startSlirp(): Promise<Child> {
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
    const child = startInside(
      [slirp4netns, ...options, "--netns-type=path", `--userns-path=${USER}`, NET, SLIRP.device],
      ["pipe"],
    );
    await child.said(5);
    return child;
  }

  /** Sets the routes, and resolves once the gateway's port and every forwarded port listen. */
  async function relay(plan: NetworkPlan, socket: string, isRouted: boolean) {
    const relays = relayAddresses(plan, socket);
    const ip = plan.setup.length > 0 ? programs.need("ip") : "";
    const args = [ip, plan.setup.join("\n"), programs.need("socat"), ...relays.flat()];
    const bash = [programs.need("bash"), "--norc", "-c", SCRIPTS.relay, "relay"];
    const child = startInside([...enter(), ...bash, ...args], [], { IS_ROUTED: isRouted ? "yes" : "" });
    const log = await child.said(2, (log) => log.split("listening on").length > relays.length);
    return { child, leaksMulticast: log.includes("multicast is not blocked") };
  }

  /** The helper ends when either side closes, so it needs no cleaning up. */
  function connectInside({ address, port }: Bound): Socket {
    // The numbers of the namespaces' descriptors may stand for other files by now.
    if (context.cleanup.disposed) throw new Error("The sandbox has ended");
    const target = isIP(address) === 6 ? `TCP6:[${address}]:${port}` : `TCP4:${address}:${port}`;
    const command = [...enter(), programs.need("socat"), "-t", "5", "FD:5", `${target},nodelay`];
    return startChild(command, [namespaces.user, namespaces.net, "pipe"]).pipe(5);
  }

  const socket = join(context.scratch.path, "gateway.sock");
  await once(context.openGateway().listen(socket), "listening");
  const { slirp, blocked }: { slirp?: Child; blocked?: string } =
    network === "open"
      ? await startSlirp().then(
          (slirp) => ({ slirp }),
          (error) => ({ blocked: messageOf(error).trim().replaceAll("\n", "; ") || "slirp4netns did not start" }),
        )
      : {};
  const plan = planNetwork(egress, slirp && { refused: [...REFUSED_RANGES, ...hostAddresses()] });
  const perl = slirp && programs.perl();
  const watcher = perl ? startInside([...enter(), perl, "-e", SCRIPTS.refusals, SLIRP.address]) : undefined;
  const [{ child, leaksMulticast }] = await Promise.all([
    relay(plan, socket, slirp !== undefined),
    // The routes refuse just the same when nobody watches.
    watcher && reportRefusals(watcher, context.request).catch(() => {}),
  ]);
  const relayed = [plan.gatewayPort, ...plan.forwards.map(({ port }) => port)];
  const ownPorts = (bound: Bound[]) =>
    bound
      .filter(({ port }) => !relayed.includes(port) && !context.cleanup.disposed)
      .map((one) => ({ ...one, connect: () => connectInside(one) }));
  return { ...plan, blocked, leaksMulticast, ownPorts, helpers: slirp ? [child, slirp] : [child] };
}

/** Reports what refusals.pl sees, unless `egress` allows it. Resolves once it is watching. */
async function reportRefusals(watcher: Child, { confinement, gateway }: BuildContext["request"]): Promise<void> {
  await watcher.said(1);
  const own = hostAddresses();
  createInterface(watcher.pipe(1)).on("line", (line) => {
    const [host = "", port] = line.split(" ");
    const verdict = judgeDestination(confinement, { host, port: Number(port) }, own);
    if (verdict !== "resolve" && "reason" in verdict) gateway.onRefused(verdict.target, verdict.reason);
  });
}

/** socat's two ends for each port. A forward goes through the gateway's proxy, which checks it like any other. */
function relayAddresses({ gatewayPort, forwards }: NetworkPlan, socket: string): string[][] {
  return [
    [`TCP4-LISTEN:${gatewayPort},bind=127.0.0.1,${LISTEN}`, `UNIX-CONNECT:${socket}`],
    ...forwards.map(({ host, port }) => {
      const address = isIP(host) === 6 ? `[${host}]` : host;
      return [
        `TCP${isIP(host)}-LISTEN:${port},bind=${address},${LISTEN}`,
        `PROXY:127.0.0.1:${address}:${port},proxyport=${gatewayPort},nodelay`,
      ];
    }),
  ];
}
