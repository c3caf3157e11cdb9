import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import type { EgressRule } from "../../core/agent.ts";
import { isLoopback, listedAddresses } from "../listed-addresses.ts";

/** slirp4netns's layout. */
export const SLIRP = { device: "tap0", mtu: 65520, address: "10.0.2.100", router: "10.0.2.2", nameServer: "10.0.2.3" };

export interface NetworkPlan {
  gatewayPort: number;
  /** Ports inside the sandbox that lead, through the gateway, to the same address and port outside. */
  forwards: Required<EgressRule>[];
  /** Commands for `ip -batch`. */
  setup: string[];
  /** Whether some of what the agent may reach is only there for clients that use the gateway as a proxy. */
  needsProxy: boolean;
}

const FIRST_GATEWAY_PORT = 3128;

/** Whether a range can hold another machine, as "this host", loopback, multicast and broadcast cannot. */
const holdsOthers = (range: string) => !/^(0|127|224|240)\./.test(range);

/**
 * How a sandbox gets at what `egress` lists. With `routing` it also has the IPv4 internet, less the CIDR ranges and
 * single addresses in `refused`.
 */
export function planNetwork(egress: EgressRule[], routing?: { refused: string[] }): NetworkPlan {
  const { whole, withPort } = listedAddresses(egress);
  const refused = (routing?.refused ?? [])
    .filter((range) => !range.includes(":"))
    .map((range) => (range.includes("/") ? range : `${range}/32`));
  const isRefused = (host: string) => refused.some((range) => ipaddr.parse(host).match(ipaddr.parseCIDR(range)));
  const isRoutable = (host: string) =>
    routing !== undefined && isIP(host) === 4 && !isLoopback(host) && !Object.values(SLIRP).includes(host);

  const opened = whole.filter(isRoutable);
  const forwards = withPort.filter(({ host }) => !isRoutable(host) || (isRefused(host) && !opened.includes(host)));
  let gatewayPort = FIRST_GATEWAY_PORT;
  while (forwards.some(({ port }) => port === gatewayPort)) gatewayPort++;

  const outward = `via ${SLIRP.router} dev ${SLIRP.device} onlink`;
  const routes = [
    `link set ${SLIRP.device} mtu ${SLIRP.mtu} up`,
    // As a /32 it brings no route to its neighbours, which may be real machines beside the host.
    `address add ${SLIRP.address}/32 dev ${SLIRP.device}`,
    // A socket that is bound to the outer device passes over a route to loopback, and meets the prohibition.
    ...refused.map((range) => `route replace prohibit ${range} metric 2`),
    // The kernel takes no address of its own for a router.
    `route replace prohibit ${SLIRP.router}/32`,
    // A prohibition leaves no trace, while an attempt that ends on the loopback device can be seen there.
    ...refused.filter(holdsOthers).map((range) => `route replace local ${range} dev lo table main metric 1`),
    ...[SLIRP.nameServer, ...opened].map((host) => `route replace ${host}/32 ${outward}`),
    `route add default ${outward}`,
  ];
  // The sandbox takes a forwarded address as its own, so that every other port of it is closed.
  const borrowed = forwards
    .filter(({ host }) => !isLoopback(host))
    .map(({ host }) => `address replace ${host} dev lo ${isIP(host) === 6 ? "nodad" : "scope host"}`);
  return {
    gatewayPort,
    forwards,
    setup: [...(routing ? routes : []), ...borrowed],
    needsProxy: !routing || opened.length < whole.length,
  };
}
