import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import type { EgressRule } from "../core/agent.ts";
import { canonicalAddress } from "../gateway/addresses.ts";

/** The entries of `egress` that need no look-up, each once. */
export function listedAddresses(egress: EgressRule[]) {
  const rules = egress
    .map(({ host, port }) => ({ host: host === "localhost" ? "127.0.0.1" : host, port }))
    .filter(({ host }) => isIP(host))
    .map(({ host, port }) => ({ host: canonicalAddress(host), port }));
  const distinct = [...new Map(rules.map((rule) => [`${rule.host} ${rule.port}`, rule])).values()];
  return {
    /** Addresses with all their ports. */
    whole: distinct.flatMap(({ host, port }) => (port === undefined ? [host] : [])),
    withPort: distinct.flatMap(({ host, port }) => (port === undefined ? [] : [{ host, port }])),
  };
}

export const isLoopback = (address: string) => ipaddr.parse(address).range() === "loopback";

/** Whether `egress` lets an agent reach this port of the host's loopback. */
export function coversLoopback(egress: EgressRule[], port: number): boolean {
  const { whole, withPort } = listedAddresses(egress);
  return whole.some(isLoopback) || withPort.some((rule) => rule.port === port && isLoopback(rule.host));
}
