import type { Finding } from "../core/finding.ts";
import { type CallFailed, type Channel, type ChannelState, isRefusedCall } from "../core/ports/channel.ts";
import { localTime } from "../core/text.ts";

/** How long replies wait for a chat that has shut the bot out. Anything that comes from that chat ends the wait. */
const BLOCKED_MS = 10 * 60_000;
const LONGEST_PAUSE_MS = 30_000;
/** Another node's clock may be this far ahead of ours. */
const CLOCK_SLACK_MS = 10_000;
/** How long a fault that nothing is waiting on, such as one refused message, stays in the status. */
const NEWS_MS = 24 * 3600_000;

/** The key under which the fault of one person or group is kept, or without one, that of listening. */
export const faultKey = (party = "") => `fault:${party}`;

/** The keys of the latest message in, and out, that Tandem gave up on. Saving the channel clears them. */
export const GAVE_UP = { in: faultKey(":in"), out: faultKey(":out") };

export interface Fault extends Required<Pick<Finding, "status" | "detail" | "fix">> {
  /** `rate`, `token`, `blocked`, `refused`, `outage`, `gave-up`, or one of its transport's own. */
  kind: string;
  /** When to try again, in milliseconds since the epoch. */
  until: number;
  /** When it was found. Absent from one that release 0.1.0 stored. */
  at?: number;
  /** How many calls in a row have failed. */
  count: number;
}

interface Failed {
  name: string;
  transport: { service: string };
  channel: Pick<Channel, "diagnose">;
}

/** What a failed call means, what mends it, and when another is worth making. */
export function diagnose({ name, transport, channel }: Failed, failure: CallFailed, count: number, party = ""): Fault {
  const [{ status, message, retryAfterMs }, { service }, now] = [failure, transport, Date.now()];
  const soon = now + Math.min(500 * 2 ** count, LONGEST_PAUSE_MS);
  const fault = (kind: string, detail: string, fix: string, until = soon): Fault => {
    const passes = kind === "rate" || kind === "refused" || (kind === "outage" && count < 3);
    return { kind, detail, fix, until, at: now, count, status: passes ? "warn" : "fail" };
  };
  const where = party && ` in chat ${party}`;

  const special = channel.diagnose?.(failure);
  if (special) return fault(special.kind, special.detail, special.fix);
  if (status === 429) {
    const until = retryAfterMs ? now + retryAfterMs : soon;
    const detail = `${service} has told the bot to wait${where} until ${localTime(new Date(until))}.`;
    return fault("rate", detail, "Nothing is lost: it goes on by itself.", until);
  }
  if (status === 401) {
    const fix = `Store a new one under Config → Channels → ${name}. Replies wait until then.`;
    return fault("token", `${service} does not accept the channel's secret.`, fix);
  }
  if (party && status === 403) {
    const fix = `Unblock the bot, or let it write in the group again. Replies wait until then, or until \`tandem channel revoke ${name} ${party}\`.`;
    return fault("blocked", `The bot may not write${where} (${message}).`, fix, now + BLOCKED_MS);
  }
  if (party && isRefusedCall(failure)) {
    const fix = "The message is in the web chat. A person may have to write to a bot before it can write to them.";
    return fault("refused", `${service} refused a message${where} (${message}).`, fix);
  }
  const detail = `${service} ${status === 0 ? "cannot be reached" : `answers ${status}`} (${message})${where}.`;
  return fault("outage", detail, "Check the network, and the channel's server if it names one. Tandem keeps trying.");
}

/** The fault of work that failed in Tandem itself, and not at the service. */
export function gaveUp(detail: string, fix: string): Fault {
  return { kind: "gave-up", status: "fail", detail, fix, until: Date.now(), count: 0 };
}

/** How long is left until another try. Zero if the clock has been set back since. */
export function waitLeftMs({ at = 0, until }: Fault): number {
  const now = Date.now();
  return now < at - CLOCK_SLACK_MS ? 0 : Math.max(until - now, 0);
}

/** The faults that the owner should see. That of listening stays until it is mended. */
export async function currentFaults(state: ChannelState): Promise<Fault[]> {
  return [...(await state.list<Fault>(faultKey()))].flatMap(([party, fault]) =>
    party === "" || Date.now() < fault.until + (fault.kind === "rate" ? 0 : NEWS_MS) ? fault : [],
  );
}
