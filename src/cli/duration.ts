import { UsageError } from "./exit-codes.ts";

const SECONDS_PER = new Map([
  ["", 1],
  ["s", 1],
  ["m", 60],
  ["h", 3600],
  ["d", 86_400],
  ["w", 604_800],
]);

/** Reads the value of an option such as `--ttl 12h`. A bare number is seconds. */
export function secondsIn(option: string, given: string): number {
  const [, amount, unit = ""] = /^(\d+)\s*([a-z]?)$/.exec(given.trim().toLowerCase()) ?? [];
  const total = Number(amount) * (SECONDS_PER.get(unit) ?? Number.NaN);
  if (total > 0) return total;
  throw new UsageError(`${option} is ${given}, which is not a length of time. Write it as 90s, 30m, 12h or 7d.`);
}
