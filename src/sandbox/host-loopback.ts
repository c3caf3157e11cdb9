import type { Confinement } from "../core/agent.ts";
import type { TurnEvent } from "../core/events.ts";
import { listeningIn } from "./linux/listening.ts";
import { coversLoopback } from "./listed-addresses.ts";

const ADDRESS = /(?:\blocalhost|\b127\.0\.0\.1|\[::1\]):(\d{1,5})\b/gi;
const NO_CONNECTION = /refused|failed to connect|couldn't connect/i;
const REASON = "A server on this machine listens there, and the sandbox has a loopback of its own.";

/**
 * Notices a tool call that was meant for a server on the host's loopback. It ends at the sandbox's own loopback, where
 * no proxy sees it, so this goes by the ports that a failed call names. The agent learns nothing from it.
 */
export function watchLoopbackCalls({ egress }: Confinement, onRefused: (target: string, reason: string) => void) {
  const portsByCall = new Map<string | undefined, number[]>();
  return (event: TurnEvent): void => {
    if (event.kind === "tool")
      portsByCall.set(
        event.id,
        Array.from(event.input.matchAll(ADDRESS), ([, port]) => Number(port)),
      );
    if (event.kind !== "tool_result") return;
    const named = portsByCall.get(event.id)?.filter((port) => !coversLoopback(egress, port)) ?? [];
    portsByCall.delete(event.id);
    if (named.length === 0 || (event.ok && !NO_CONNECTION.test(event.preview))) return;
    const served = listeningIn(process.pid).map(({ port }) => port);
    for (const port of new Set(named)) if (served.includes(port)) onRefused(`127.0.0.1:${port}`, REASON);
  };
}
