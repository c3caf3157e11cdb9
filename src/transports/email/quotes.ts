/** The second line of the headers that Outlook puts above what it quotes, in several languages. */
const SENT = /^\*?(Sent|Date|Gesendet|Envoyé|Enviado( el)?|Verzonden|Inviato|Skickat|Sendt)\*? ?:/;
const HEADER = /^\*?\p{L}{2,10}\*? ?:/u;
const RULE = /^(_{10,}|-{2,}[^-]{0,40}-{2,})$/;
const SIGNATURE = /^-- ?$/;

/** The line that a phone adds, in several languages. */
const OF_PHONE =
  /^(Sent (from|with)|Get Outlook|Von meinem|Envoyé de|Enviado (de|desde|do)|Inviato da|Verstuurd vanaf|Skickat från|Sendt fra) /;

/** Whether a history begins with one of Tandem's mails, all of which have that name in `From`. */
export const quotesTandem = (history: string) => history.split(/\n\s*/, 2).some((line) => /\bTandem\b/.test(line));

const isQuoted = (line: string) => line.startsWith(">");
const isBlank = (line: string) => line.trim() === "";

/**
 * Splits a reply into its writer's own words and the earlier mail that it ends with. Only a history that says whose it
 * is counts. Quotes between answers stay, since the answers make no sense without them.
 */
export function foldHistory(text: string): { own: string; history?: string } {
  const lines = text.split(/\r?\n/);
  const start = startOfQuote(lines) ?? startOfHeaders(lines);
  const own = lines.slice(0, start).join("\n").trim();
  return start === undefined || own === ""
    ? { own: lines.join("\n").trim() }
    : { own, history: lines.slice(start).join("\n").trim() };
}

/** Finds "On 3 May, … wrote:" in any language, above the last lines that begin with `>`. A signature may follow them. */
function startOfQuote(lines: string[]): number | undefined {
  const last = lines.findLastIndex(isQuoted);
  if (last < 0 || !SIGNATURE.test(lines.slice(last + 1).find((line) => !isBlank(line)) ?? "--")) return undefined;
  const above = lines.slice(0, last).findLastIndex((line) => !isQuoted(line) && !isBlank(line));
  const [before = "", line = ""] = [lines[above - 1], lines[above]];
  const first = lines.findIndex((one, at) => at > above && isQuoted(one));
  // Apple Mail puts that line inside the quote.
  if (isAttribution(lines[first]) && !isAttribution(line)) return first;
  // A long one is broken in two, before its address or its last word.
  if (/\d{4}/.test(before) && !/\d{4}/.test(line) && isAttribution(line)) return above - 1;
  return isAttribution(line) ? above : undefined;
}

const isAttribution = (line = "") => /[:：]$/.test(line.trim()) && /\d{4}|@|wrote/.test(line);

/** Headers above those of Tandem's own mail belong to one that the writer has pasted in. */
function startOfHeaders(lines: string[]): number | undefined {
  const starts = lines.flatMap((line, index) =>
    HEADER.test(line) && SENT.test(lines[index + 1] ?? "") && HEADER.test(lines[index + 2] ?? "") ? index : [],
  );
  const at = starts.find((index) => quotesTandem(lines[index] ?? "")) ?? starts[0];
  if (at === undefined) return undefined;
  const above = lines.slice(0, at).findLastIndex((line) => !isBlank(line));
  return RULE.test(lines[above]?.trim() ?? "") ? above : at;
}

/** A command is a mail's first line. A phone adds a line of its own below it, and a mail program a signature. */
export function withoutSignature(text: string, commands: string[]): string {
  const [first = "", second = ""] = text.split("\n", 2);
  const name = /^\/(\w+)/.exec(first)?.[1]?.toLowerCase() ?? "";
  const isAlone = isBlank(second) || SIGNATURE.test(second) || OF_PHONE.test(second);
  return isAlone && commands.includes(name) && !["plan", "steer"].includes(name) ? first.trim() : text;
}
