import type { RichBlock, RichBlockCaption, RichBlockListItem, RichBlockTable, RichText } from "grammy/types";

const MARKS: Record<string, string> = { bold: "**", italic: "*", strikethrough: "~~", spoiler: "||", code: "`" };

/** The blocks of a rich message as Markdown, for an agent to read. A file shows as its kind in brackets. */
export const markdownOf = (blocks: RichBlock[], gap = "\n\n"): string => blocks.map(block).filter(Boolean).join(gap);

/** These blocks and all those inside them, in order. */
export function allBlocks(blocks: RichBlock[]): RichBlock[] {
  return blocks.flatMap((one) => {
    const inner = one.type === "list" ? one.items.flatMap(({ blocks }) => blocks) : "blocks" in one ? one.blocks : [];
    return [one, ...allBlocks(inner)];
  });
}

const lines = (...texts: (string | undefined)[]) => texts.filter(Boolean).join("\n");
const creditOf = (credit?: RichText) => credit && `— ${inline(credit)}`;
const captionOf = (caption?: RichBlockCaption) => caption && lines(inline(caption.text), creditOf(caption.credit));
const quoted = (text: string, credit?: RichText) => lines(text, creditOf(credit)).replace(/^/gm, "> ");

function block(one: RichBlock): string {
  switch (one.type) {
    case "heading":
      return `${"#".repeat(one.size)} ${inline(one.text)}`;
    case "pre": {
      const code = inline(one.text);
      const fence = (code.match(/`{3,}/g)?.sort().at(-1) ?? "``").concat("`");
      return lines(fence + (one.language ?? ""), code, fence);
    }
    case "divider":
      return "---";
    case "mathematical_expression":
      return `$$${one.expression}$$`;
    case "anchor":
      return "";
    case "list":
      return lines(...one.items.map(item));
    case "blockquote":
      return quoted(markdownOf(one.blocks), one.credit);
    case "expandable_blockquote":
    case "pullquote":
      return quoted(inline(one.text), one.credit);
    case "collage":
    case "slideshow":
      return lines(markdownOf(one.blocks, "\n"), captionOf(one.caption));
    case "table":
      return table(one);
    case "details":
      return lines(inline(one.summary), markdownOf(one.blocks));
    case "map":
      return lines(`[Location: ${one.location.latitude}, ${one.location.longitude}]`, captionOf(one.caption));
    case "buttons":
      return one.buttons.map((button) => inline({ type: "button", button })).join(" ");
    default:
      return "text" in one ? inline(one.text) : lines(`[${one.type}]`, captionOf(one.caption));
  }
}

function item({ label, blocks, value, has_checkbox, is_checked }: RichBlockListItem): string {
  const bullet = value === undefined ? "-" : label;
  const box = has_checkbox ? (is_checked ? "[x] " : "[ ] ") : "";
  return `${bullet} ${box}${markdownOf(blocks, "\n").replaceAll("\n", `\n ${" ".repeat(bullet.length)}`)}`;
}

function table({ cells, caption }: RichBlockTable): string {
  const rows = cells.map((row) =>
    row.flatMap(({ text, colspan = 1 }) => [
      inline(text).replaceAll("|", "\\|").replaceAll("\n", " "),
      ...Array<string>(Math.max(colspan - 1, 0)).fill(""),
    ]),
  );
  const rule = (rows[0] ?? []).map(() => "---");
  return lines(inline(caption), ...rows.toSpliced(1, 0, rule).map((row) => `| ${row.join(" | ")} |`));
}

function inline(text: RichText = ""): string {
  if (typeof text === "string") return text;
  if (Array.isArray(text)) return text.map(inline).join("");
  switch (text.type) {
    case "url":
      return `[${inline(text.text)}](${text.url})`;
    case "email_address":
      return `[${inline(text.text)}](mailto:${text.email_address})`;
    case "phone_number":
      return `[${inline(text.text)}](tel:${text.phone_number})`;
    case "text_mention":
      return `[${inline(text.text)}]${linkToUser(text.user.id)}`;
    case "button":
      return `[${inline(text.button.text)}]${"url" in text.button ? `(${text.button.url})` : ""}`;
    case "custom_emoji":
      return text.alternative_text;
    case "mathematical_expression":
      return `$${text.expression}$`;
    case "superscript":
      return `<sup>${inline(text.text)}</sup>`;
    case "subscript":
      return `<sub>${inline(text.text)}</sub>`;
    case "anchor":
      return "";
    default: {
      const mark = MARKS[text.type] ?? "";
      return mark + inline(text.text) + mark;
    }
  }
}

/** How the mention of someone by their id ends. */
export const linkToUser = (id: number) => `(tg://user?id=${id})`;
