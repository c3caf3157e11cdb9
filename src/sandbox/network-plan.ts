import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import type { EgressRule } from "../model/reach.ts";

/** slirp4netns's fixed layout. */
export const SLIRP = { device: "tap0", address: "10.0.2.100", router: "10.0.2.2", nameServer: "10.0.2.3" };

/** A port inside the sandbox that leads, through the gateway, to the same address and port outside. */
export type Forward = Required<EgressRule>;

export interface NetworkPlan {
  gatewayPort: number;
  forwards: Forward[];
  /** Commands for `ip -batch`. */
  setup: string[];
  /** Whether some of what the agent may reach is only there for clients that use the gateway as a proxy. */
  needsProxy: boolean;
}

export interface Routing {
  /** CIDR ranges and single addresses that the open network leaves out. */
  refused: string[];
}

const FIRST_GATEWAY_PORT = 3128;

export const isLoopback = (host: string) => isIP(host) !== 0 && ipaddr.parse(host).range() === "loopback";

/** The entries of `egress` that name an address and a port. */
export function addressesWithPorts(egress: EgressRule[]): Forward[] {
  const all = egress.flatMap(({ host, port }) => (isIP(host) && port ? [{ host, port }] : []));
  return [...new Map(all.map((forward) => [`${forward.host} ${forward.port}`, forward])).values()];
}

/** How a sandbox gets at what `egress` lists and, given `routing`, at the public IPv4 internet. */
export function planNetwork(egress: EgressRule[], routing?: Routing): NetworkPlan {
  const refused = [...new Set(routing?.refused.filter((range) => !range.includes(":")).map(asRange))];
  const isRefused = (host: string) => refused.some((range) => ipaddr.parse(host).match(ipaddr.parseCIDR(range)));
  const isRoutable = (host: string) =>
    routing !== undefined && isIP(host) === 4 && !isLoopback(host) && !Object.values(SLIRP).includes(host);

  const whole = egress.filter(({ host, port }) => isIP(host) && port === undefined).map(({ host }) => host);
  const opened = [...new Set(whole.filter(isRoutable))];
  const isRouted = (host: string) => isRoutable(host) && (opened.includes(host) || !isRefused(host));
  const forwards = addressesWithPorts(egress).filter(({ host }) => !isRouted(host));
  const borrowed = [...new Set(forwards.map(({ host }) => host).filter((host) => !isLoopback(host)))];

  let gatewayPort = FIRST_GATEWAY_PORT;
  while (forwards.some(({ port }) => port === gatewayPort)) gatewayPort++;

  const outward = `via ${SLIRP.router} dev ${SLIRP.device} onlink`;
  const routes = [
    `link set ${SLIRP.device} mtu 65520 up`,
    `address add ${SLIRP.address}/32 dev ${SLIRP.device}`,
    ...refused.map((range) => `route replace prohibit ${range}`),
    ...[SLIRP.nameServer, ...opened].map((host) => `route replace ${host}/32 ${outward}`),
    `route add default ${outward}`,
  ];
  return {
    gatewayPort,
    forwards,
    setup: [
      ...(routing ? routes : []),
      ...borrowed.map((host) => `address replace ${host} dev lo${isIP(host) === 6 ? " nodad" : ""}`),
    ],
    needsProxy: !routing || whole.some((host) => !isRoutable(host)),
  };
}

/** socat's two addresses for a forward. */
export function forwarder({ host, port }: Forward, gatewayPort: number, listenOptions: string): string[] {
  const version = isIP(host);
  const address = version === 6 ? `[${host}]` : host;
  return [
    `TCP${version}-LISTEN:${port},bind=${address},${listenOptions}`,
    `PROXY:127.0.0.1:${address}:${port},proxyport=${gatewayPort},nodelay`,
  ];
}

const asRange = (range: string) => (range.includes("/") ? range : `${range}/32`);
