/** Shortens text to at most `length` characters, marking the cut and never splitting a character. */
export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\uD800-\uDBFF]$/, "")}…`;
}

/** Text as one short line, without control characters. */
export function oneLine(text: string, length: number): string {
  return clip(
    text
      .slice(0, length * 8)
      .replace(/[\s\p{Cc}]+/gu, " ")
      .trim(),
    length,
  );
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(amount > 0 && amount < 0.1 ? 4 : 2)}`;
}

/** A moment in the machine's time zone, for a person to read. */
export function localTime(at: Date): string {
  const day = { day: "numeric", month: "short", year: "numeric" } as const;
  return at.toLocaleString("en-GB", { ...day, hour: "2-digit", minute: "2-digit", timeZoneName: "short" });
}
