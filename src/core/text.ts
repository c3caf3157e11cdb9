import { isUtf8 } from "node:buffer";
import { TandemError } from "./errors.ts";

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

/** Spells out the characters that a model reads and a person cannot see. A lone joiner, as in an emoji, stays. */
export function withHiddenShown(text: string): string {
  const spelt = (hidden: string) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`;
  return text
    .replaceAll("\r\n", "\n")
    .replace(/(?:\p{Default_Ignorable_Code_Point}|[^\P{Cc}\n\t])+/gu, (run) =>
      /^\uFE0F?(?:\u200C|\u200D)?$/.test(run) ? run : Array.from(run, spelt).join(""),
    );
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(amount > 0 && amount < 0.1 ? 4 : 2)}`;
}

/** A moment in the machine's time zone, for a person to read. */
export function localTime(at: Date, { withSeconds = false } = {}): string {
  const day = { day: "numeric", month: "short", year: "numeric" } as const;
  const clock = { hour: "2-digit", minute: "2-digit", second: withSeconds ? "2-digit" : undefined } as const;
  return at.toLocaleString("en-GB", { ...day, ...clock, timeZoneName: "short" });
}

/** A moment in the machine's time zone, exact and with its weekday: `Wed 2026-12-30T12:36:05+13:00`. */
export function localStamp(at: Date): string {
  const wallClock = new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  const offset = at.toTimeString().replace(/.*GMT([+-]\d\d)(\d\d).*/, "$1:$2");
  return `${at.toDateString().slice(0, 3)} ${wallClock}${offset}`;
}

/** The text of a UTF-8 file, without its byte order mark. Anything else is refused, since a guess can change words unseen. */
export function decodeText(bytes: Uint8Array, subject = "It"): string {
  // UTF-16 without its mark can be valid UTF-8, with a NUL beside each letter.
  if (isUtf8(bytes) && !bytes.subarray(0, 2).includes(0)) return new TextDecoder().decode(bytes);
  throw new TandemError("invalid_request", `${subject} is not UTF-8 text, or part of it is damaged. Save it as UTF-8.`);
}

/** Senders choose these words, so they go in as quoted text that cannot close a tag or pass for Tandem's own. */
export const quoted = (text: string) => JSON.stringify(text).replaceAll("<", "\\u003c");

export const spentOf = (spentUsd: number, limitUsd?: number) =>
  `${dollars(spentUsd)}${limitUsd === undefined ? "" : ` of ${dollars(limitUsd)}`}`;

/** A name that an agent chose, as code in Markdown, so that it stays text and cannot pass for Tandem's words. */
export const asCode = (name: string, length = 300) => `\`${oneLine(name, length).replaceAll("`", "'")}\``;

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A Markdown code block. Its fence is longer than any run of backticks in the text, so no line can close it. */
export function fenced(language: string, text: string): string {
  const fence = "`".repeat(Math.max(2, ...Array.from(text.matchAll(/`+/g), ([run]) => run.length)) + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

/** The name of this machine's time zone. One that a POSIX rule gives has none, so the rule stands for it. */
export const localZone = (): string =>
  Intl.DateTimeFormat().resolvedOptions().timeZone ?? process.env.TZ ?? "local time";
