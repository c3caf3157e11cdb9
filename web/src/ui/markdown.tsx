import "./markdown.css";
import type { MarkedToken, Token, Tokens } from "marked";
import { createContext, createElement, Fragment, memo, type ReactNode, use } from "react";
import { CodeBlock } from "./code-block.tsx";
import { tokenize, WIKI_LINK } from "./markdown-tokens.ts";

/** A link to another note, to a file, or to a heading. */
export interface LocalLink {
  /** Empty for the note itself. */
  target: string;
  heading?: string;
  label: ReactNode;
  /** The label as it is written, if there is one. */
  text: string;
  isEmbed: boolean;
}

/** Draws the local links in the Markdown beneath it. Without it, they stay text. */
export const LocalLinks = createContext<((link: LocalLink) => ReactNode) | undefined>(undefined);

const WEB_ADDRESS = /^(https?:\/\/|mailto:)/i;
const LINK_IN_TEXT = new RegExp(`(${WIKI_LINK.source}|https?://[^\\s"]+)`);
const HTML_IMAGE = /^<img\s[^<>]{0,500}?(?<=\s)src=["']([^"<>]{1,2000}?)["'][^<>]{0,500}>\s*$/i;

/** Markdown as elements. Nothing in it becomes HTML: tags show as text, and an image on the web is a link to it. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  const tokens = tokenize(text, { hasWikiLinks: use(LocalLinks) !== undefined });
  return <div className="markdown">{tokens ? renderAll(tokens) : <p className="verbatim">{text}</p>}</div>;
});

/** Plain text, in which only wiki links and web addresses work. */
export function TextWithLinks({ text }: { text: string }) {
  return keyed([...text.split(LINK_IN_TEXT).entries()], ([place, part]) => {
    if (place % 2 === 0) return part;
    return WEB_ADDRESS.test(part) ? renderWebLink(part, part) : renderWikiLink(part);
  });
}

function renderAll(tokens: Token[]): ReactNode {
  return keyed(tokens, (token) => (token.type === "wiki" ? renderWikiLink(token.raw) : render(token as MarkedToken)));
}

/** A token has no identity but its place. */
function keyed<Item>(items: Item[], show: (item: Item) => ReactNode): ReactNode {
  return items.map((item, key) => createElement(Fragment, { key }, show(item)));
}

function render(token: MarkedToken): ReactNode {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{renderAll(token.tokens)}</p>;
    case "heading":
      // The text's own levels would break the page's outline, so they set only the size.
      return <h2 data-level={token.depth}>{renderAll(token.tokens)}</h2>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return createElement(token.type, null, renderAll(token.tokens));
    case "br":
    case "hr":
      return createElement(token.type);
    case "code":
      return <CodeBlock code={token.text} language={token.lang?.split(/\s/)[0]} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "list": {
      const items = keyed(token.items, (item) => <li>{renderAll(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled aria-label={token.checked ? "Done" : "To do"} />;
    case "table":
      return renderTable(token);
    case "link":
      return renderLink(token, renderAll(token.tokens));
    case "image":
      return renderLink(token, `Image: ${token.text || token.href}`);
    case "html": {
      const [, href] = HTML_IMAGE.exec(token.raw) ?? [];
      const raw = token.block ? token.raw.trimEnd() : token.raw;
      const shown = href ? renderLocal({ type: "image", href, raw, text: "" }, href) : raw;
      return token.block ? <p className="verbatim">{shown}</p> : shown;
    }
    case "text":
      return token.tokens ? renderAll(token.tokens) : decodeEntities(token.text);
    default:
      return token.text;
  }
}

type Linking = Pick<Tokens.Link | Tokens.Image, "type" | "href" | "raw" | "text">;

function renderLink(token: Linking, label: ReactNode): ReactNode {
  if (WEB_ADDRESS.test(token.href)) return renderWebLink(token.href, label);
  return renderLocal(token, token.type === "image" ? token.text || token.href : label);
}

function renderLocal({ type, href, raw, text }: Linking, label: ReactNode): ReactNode {
  if (/^([a-z][\w+.-]*:|\/\/)/i.test(href)) return raw;
  const [target = "", heading] = href.split("#").map(percentDecode);
  return <Local raw={raw} link={{ target, heading, label, text, isEmbed: type === "image" }} />;
}

function renderWikiLink(raw: string): ReactNode {
  const [address = "", ...labels] = raw.slice(raw.indexOf("[[") + 2, -2).split(/\\?\|/);
  const [target = "", ...headings] = address.split("#").map((part) => part.trim());
  const text = labels.join("|");
  const label = text || [target, ...headings].filter(Boolean).join(" › ");
  return <Local raw={raw} link={{ target, heading: headings.at(-1), label, text, isEmbed: raw.startsWith("!") }} />;
}

function Local({ link, raw }: { link: LocalLink; raw: string }) {
  return use(LocalLinks)?.(link) ?? raw;
}

function percentDecode(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (run) =>
    new TextDecoder().decode(Uint8Array.from(run.split("%").slice(1), (hex) => Number.parseInt(hex, 16))),
  );
}

function renderWebLink(href: string, label: ReactNode): ReactNode {
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {label}
    </a>
  );
}

function renderTable({ header, rows }: Tokens.Table): ReactNode {
  const renderRow = (cells: Tokens.TableCell[]) => (
    <tr>
      {keyed(cells, ({ header, text, align, tokens }) =>
        createElement(header && text ? "th" : "td", { style: { textAlign: align ?? undefined } }, renderAll(tokens)),
      )}
    </tr>
  );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll a wide table
    <div className="table-scroll" tabIndex={0}>
      <table>
        <thead>{renderRow(header)}</thead>
        <tbody>{keyed(rows, renderRow)}</tbody>
      </table>
    </div>
  );
}

function decodeEntities(text: string): string {
  return text.replace(
    /&#?\w{1,32};/g,
    (entity) => new DOMParser().parseFromString(entity, "text/html").documentElement.textContent || entity,
  );
}
