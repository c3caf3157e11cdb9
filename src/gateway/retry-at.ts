import type { IncomingHttpHeaders } from "node:http";

const RESET = /^(anthropic-ratelimit-.*)reset$/;
const NUMBER = /^\d+(\.\d+)?$/;

/** When a server that has turned a call down wants it back, in epoch milliseconds. */
export function retryAt(status: number, headers: IncomingHttpHeaders, now: number): number | undefined {
  if (status < 400) return undefined;
  const asked = readTime(headers["retry-after"], now);
  if (asked !== undefined) return asked;
  // Every answer carries reset times, but they are the cause of a 429 alone.
  if (status !== 429) return undefined;

  // A subscription has several windows, and names here the one that binds.
  const unified = readTime(headers["anthropic-ratelimit-unified-reset"], 0);
  if (unified !== undefined && unified > now) return unified;
  const limits = Object.entries(headers).flatMap(([name, value]) => {
    const limit = RESET.exec(name)?.[1];
    const at = limit === undefined ? undefined : readTime(value, 0);
    if (at === undefined || at <= now) return [];
    return [{ at, spent: headers[`${limit}remaining`] === "0" || headers[`${limit}status`] === "rejected" }];
  });
  const spent = limits.filter((limit) => limit.spent);
  if (spent.length > 0) return Math.max(...spent.map(({ at }) => at));
  return limits.length > 0 ? Math.min(...limits.map(({ at }) => at)) : undefined;
}

/** Reads a date, or a number of seconds after `origin`. */
function readTime(value: string | string[] | undefined, origin: number): number | undefined {
  if (typeof value !== "string") return undefined;
  // Date.parse finds a date in almost anything, "-1" included.
  const date = value.includes(":") ? value : Number.NaN;
  const time = new Date(NUMBER.test(value) ? origin + Number(value) * 1000 : date).getTime();
  return Number.isNaN(time) ? undefined : time;
}
