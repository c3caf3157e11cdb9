import { runInNewContext } from "node:vm";
import type { MessageEntity } from "grammy/types";
import { Marked, type MarkedToken, type Token, type Tokens } from "marked";
import cjkFriendly from "marked-cjk-friendly";

/** Some Markdown takes the lexer quadratic time. It then goes as plain text, rather than stall the daemon. */
const LEXING_MS = 1000;
/** A wider table would wrap on a phone, so its rows are listed instead. */
const TABLE_COLUMNS = 44;

export interface Styled {
  text: string;
  entities: MessageEntity[];
}

type Unplaced<Entity> = Entity extends unknown ? Omit<Entity, "offset" | "length"> : never;
type Mark = Unplaced<MessageEntity>;

/** Text that looks the same throughout. Telegram lets nothing overlap in part, and runs cannot. */
interface Run {
  text: string;
  marks: Mark[];
  isQuoted?: boolean;
}

const plain = (text: string): Run => ({ text, marks: [] });
const textOf = (runs: Run[]) => runs.map(({ text }) => text).join("");
const has = ({ marks }: Run, ...types: string[]) => marks.some(({ type }) => types.includes(type));
const isCode = (run: Run) => has(run, "code", "pre");
const join = (groups: Run[][], gap: string) => groups.flatMap((runs, at) => (at > 0 ? [plain(gap), ...runs] : runs));

/** Markdown's tokens, or nothing if it is too slow to read or nested too deeply. */
function lex(source: string): Token[] | undefined {
  // Plain CommonMark leaves the asterisks in `**注意：**明天`.
  const run = () => new Marked(cjkFriendly()).lexer(source);
  try {
    return runInNewContext("run()", { run }, { timeout: LEXING_MS });
  } catch {
    return undefined;
  }
}

/** Markdown as text with Telegram's entities. What Telegram has no form for, HTML included, shows as it was written. */
export function render(markdown: string): Styled {
  const source = markdown.toWellFormed().replace(/\r\n?/g, "\n").replaceAll("\0", "\uFFFD");
  try {
    const styled = place(blocks((source && lex(source)) || []));
    if (styled.text.trim() !== "") return styled;
  } catch {
    // Nested too deeply.
  }
  return unstyled(source);
}

export const unstyled = (text: string): Styled => ({ text, entities: [] });

function blocks(tokens: Token[], gap = "\n\n"): Run[] {
  const rendered = (tokens as MarkedToken[]).map(block).filter((runs) => runs.length > 0);
  return join(rendered, gap);
}

function block(token: MarkedToken): Run[] {
  switch (token.type) {
    case "space":
    case "checkbox":
      return [];
    case "heading":
      return marked(inline(token.tokens), { type: "bold" });
    case "paragraph":
    case "text":
      return inline(token.tokens ?? [token]);
    case "code": {
      if (token.text.trim() === "") return [plain(token.raw.trimEnd())];
      const isLanguage = /^[\w+#.-]{0,32}$/.test(token.lang ?? "");
      const code: Run = {
        text: token.text,
        marks: [{ type: "pre", language: (isLanguage && token.lang) || undefined }],
      };
      return isLanguage ? [code] : [plain(`${token.lang}\n`), code];
    }
    case "blockquote":
      return blocks(token.tokens).map((run) => ({ ...run, isQuoted: true }));
    case "list":
      return join(token.items.map(item), token.loose ? "\n\n" : "\n");
    case "table":
      return table(token);
    case "hr":
      return [plain("———")];
    default:
      return [plain(token.raw.trimEnd())];
  }
}

function item({ raw, task, checked, tokens }: Tokens.ListItem): Run[] {
  const box = task ? (checked ? "☑ " : "☐ ") : "";
  const bullet = /^\s*(\d+[.)])/.exec(raw)?.[1]?.concat(" ") ?? (task ? "" : "• ");
  const indent = (run: Run) => (isCode(run) ? run : { ...run, text: run.text.replaceAll("\n", "\n   ") });
  const body = blocks(tokens, "\n");
  // A code block starts its own line, where an indent would become part of it.
  const indented = body.map((run, at) => (has(body[at + 1] ?? run, "pre") ? run : indent(run)));
  return [plain(bullet + box), ...indented];
}

function table({ header, rows, raw, align }: Tokens.Table): Run[] {
  // The lexer drops the cells of a row that has more than the header.
  const cellsIn = (line: string) =>
    line
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)(?:\\\\)*\|/).length;
  const asWritten: Run[] = [{ text: raw.trimEnd(), marks: [{ type: "pre" }] }];
  if (raw.split("\n").some((line) => cellsIn(line) > header.length)) return asWritten;

  const [names = [], ...records] = [header, ...rows].map((row) => row.map((cell) => inline(cell.tokens)));
  const grid = [names, ...records].map((row) => row.map(textOf));
  const widths = names.map((_, at) => grid.reduce((most, row) => Math.max(most, widthOf(row[at] ?? "")), 1));
  const hasLinks = [names, ...records].flat(2).some((run) => has(run, "text_link"));
  if (!hasLinks && widths.reduce((sum, width) => sum + width + 2, -2) <= TABLE_COLUMNS) {
    const pad = (cell: string, at: number) => {
      const room = " ".repeat((widths[at] ?? 0) - widthOf(cell));
      return align[at] === "right" ? room + cell : cell + room;
    };
    const lines = grid.toSpliced(
      1,
      0,
      widths.map((width) => "─".repeat(width)),
    );
    return [{ text: lines.map((row) => row.map(pad).join("  ").trimEnd()).join("\n"), marks: [{ type: "pre" }] }];
  }
  // A list repeats the header for each row, which must not bury the rest.
  if (records.length === 0 || textOf(names.flat()).length * records.length > 10 * raw.length) return asWritten;
  const labels = names.map((name) => (name.length > 0 ? [...marked(name, { type: "bold" }), plain(": ")] : []));
  const listed = (row: Run[][]) =>
    join(
      row.map((cell, at) => [...(labels[at] ?? []), ...cell]),
      "\n",
    );
  return join(records.map(listed), "\n\n");
}

/** In a font of fixed width, these take two places. */
function widthOf(text: string): number {
  return [...text.replace(/[\p{M}\p{Cf}]/gu, "").replace(/[\p{EPres}\p{sc=Han}\u3000-\u30ff\uac00-\ud7af]/gu, "..")]
    .length;
}

function inline(tokens: Token[]): Run[] {
  return (tokens as MarkedToken[]).flatMap((token): Run[] => {
    switch (token.type) {
      case "strong":
        return marked(inline(token.tokens), { type: "bold" });
      case "em":
        return marked(inline(token.tokens), { type: "italic" });
      case "del":
        // One tilde more often means "about", or the home folder.
        return token.raw.startsWith("~~")
          ? marked(inline(token.tokens), { type: "strikethrough" })
          : [plain("~"), ...inline(token.tokens), plain("~")];
      case "codespan":
        return [{ text: token.text, marks: [{ type: "code" }] }];
      case "link":
      case "image":
        return link(token);
      case "escape":
        return [plain(token.text)];
      case "br":
        return [plain("\n")];
      case "checkbox":
        return [];
      default:
        return [plain(token.raw)];
    }
  });
}

/** Only a web address may hide behind words. Telegram finds the bare ones itself. */
function link({ raw, href, title, tokens }: Tokens.Link | Tokens.Image): Run[] {
  if (!/^!?\[/.test(raw)) return [plain(raw)];
  const words = inline(tokens);
  const isWeb = /^https?:\/\/[^/\s]+\.\S+$/i.test(href) && URL.canParse(href);
  if (!isWeb || title || textOf(words).trim() === "" || words.some((run) => has(run, "text_link")))
    return [...words, plain(` (${[href, title].filter(Boolean).join(" ")})`)];
  return marked(
    words.map((run) => (isCode(run) ? plain(run.text) : run)),
    { type: "text_link", url: href },
  );
}

/** Code takes no other style. */
function marked(runs: Run[], mark: Mark): Run[] {
  return runs.map((run) => (isCode(run) || has(run, mark.type) ? run : { ...run, marks: [...run.marks, mark] }));
}

/** A message has room for only so many entities. */
function merge(runs: Run[]): Run[] {
  const look = ({ marks, isQuoted }: Run) => JSON.stringify([marks, isQuoted]);
  const merged: Run[] = [];
  for (const run of runs) {
    const last = merged.at(-1);
    if (last && look(last) === look(run)) last.text += run.text;
    else merged.push({ ...run });
  }
  return merged;
}

function place(runs: Run[]): Styled {
  const entities: MessageEntity[] = [];
  let quote: MessageEntity | undefined;
  let offset = 0;
  for (const { text, marks, isQuoted } of merge(runs)) {
    if (isQuoted && !quote) {
      quote = { type: "blockquote", offset, length: 0 };
      entities.push(quote);
    }
    if (isQuoted && quote) quote.length += text.length;
    else quote = undefined;
    entities.push(...marks.map((mark) => ({ ...mark, offset, length: text.length })));
    offset += text.length;
  }
  return { text: textOf(runs), entities: entities.filter(({ length }) => length > 0) };
}
