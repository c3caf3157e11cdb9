import type { Finding } from "../core/finding.ts";
import { localTime } from "../core/text.ts";
import type { CallFailed } from "../transports/telegram/api.ts";

/** Being let back in is also announced by an update. */
const BLOCKED_MS = 10 * 60_000;
const LONGEST_PAUSE_MS = 30_000;
/** Another node's clock may be this far ahead of ours. */
const CLOCK_SLACK_MS = 10_000;

/** The key under which the fault of one chat is kept, or without one, that of listening. */
export const faultKey = (chatId: number | string = "") => `fault:${chatId}`;

export interface Fault extends Required<Omit<Finding, "check">> {
  kind: "rate" | "token" | "webhook" | "conflict" | "blocked" | "refused" | "outage";
  /** When to try again, in milliseconds since the epoch. */
  until: number;
  /** When it was found. Absent from one that release 0.1.0 stored. */
  at?: number;
  /** How many calls in a row have failed. */
  count: number;
}

/** What a failed call means, what mends it, and when another is worth making. */
export function diagnose(failure: CallFailed, { channel, chatId, count }: Circumstances, now = Date.now()): Fault {
  const { status, message, parameters } = failure;
  const soon = now + Math.min(500 * 2 ** count, LONGEST_PAUSE_MS);
  const fault = (kind: Fault["kind"], detail: string, fix: string, until = soon): Fault => {
    const passes = kind === "rate" || kind === "refused" || (kind === "outage" && count < 3);
    return { kind, detail, fix, until, at: now, count, status: passes ? "warn" : "fail" };
  };
  const where = chatId === undefined ? "" : ` in chat ${chatId}`;

  if (status === 429) {
    const until = parameters.retry_after ? now + parameters.retry_after * 1000 : soon;
    const detail = `Telegram has told the bot to wait${where} until ${localTime(new Date(until))}.`;
    return fault("rate", detail, "Nothing is lost: it goes on by itself.", until);
  }
  if (status === 401 || status === 404) {
    const fix = `Get the bot's token from @BotFather, and store it with \`tandem channel add ${channel} --transport telegram\`. Replies wait until then.`;
    return fault("token", "Telegram does not accept the bot's token. It may have been revoked.", fix);
  }
  if (status === 409 && /webhook/i.test(message)) {
    const fix = `Stop the program that set it. Then save the channel again, which removes it: \`tandem channel add ${channel}\`.`;
    return fault("webhook", "The bot has a webhook, which gets its messages instead of Tandem.", fix);
  }
  if (status === 409) {
    const fix = "Stop that program. If you cannot find it, revoke the token with @BotFather and store the new one.";
    return fault("conflict", "Another program is polling this bot, and may take its messages.", fix);
  }
  if (chatId !== undefined && (status === 403 || /rights|WRITE_FORBIDDEN/i.test(message))) {
    const fix = `Unblock the bot, or let it write in the group again. Replies wait until then, or until \`tandem channel revoke ${channel} ${chatId}\`.`;
    return fault("blocked", `The bot may not write${where} (${message}).`, fix, now + BLOCKED_MS);
  }
  if (chatId !== undefined && (status === 400 || status === 413)) {
    const fix = "The message is in the web chat. A person has to write to a bot before it can write to them.";
    return fault("refused", `Telegram refused a message${where} (${message}).`, fix);
  }
  const detail = status === 0 ? `Telegram cannot be reached (${message})` : `Telegram answers ${status} (${message})`;
  return fault("outage", `${detail}${where}.`, "Check the network, and apiRoot if it is set. Tandem keeps trying.");
}

/** How long is left until another try. Nothing if the clock has been set back since. */
export function waitLeftMs({ at = 0, until }: Fault): number {
  const now = Date.now();
  return now < at - CLOCK_SLACK_MS ? 0 : Math.max(until - now, 0);
}

interface Circumstances {
  channel: string;
  chatId?: number;
  count: number;
}
