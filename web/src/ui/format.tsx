/** Dollars, with enough digits to show the cost of one cheap turn. */
export function formatCost(usd: number): string {
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  return `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
}

export const plural = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  if (bytes >= 2 ** 30) return `${(bytes / 2 ** 30).toFixed(1)} GB`;
  return bytes < 2 ** 20 ? `${Math.round(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

// Making a format is slow, and a transcript shows hundreds of times.
const CLOCK = { hour: "numeric", minute: "2-digit" } as const;
const TODAY = new Intl.DateTimeFormat(undefined, CLOCK);
const THIS_YEAR = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...CLOCK });
const OTHER_YEAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const IN_FULL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** A moment in the reader's time zone, with as much of the date as differs from today's. */
export function Time({ at }: { at: string }) {
  const date = new Date(at);
  if (Number.isNaN(date.getTime())) return at;
  const now = new Date();
  const dated = date.getFullYear() === now.getFullYear() ? THIS_YEAR : OTHER_YEAR;
  return (
    <time dateTime={at} title={IN_FULL.format(date)}>
      {(date.toDateString() === now.toDateString() ? TODAY : dated).format(date)}
    </time>
  );
}
