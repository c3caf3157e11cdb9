import "./markdown.css";
import type { MarkedToken, Token, Tokens } from "marked";
import { createElement, Fragment, memo, type ReactNode } from "react";
import { CodeBlock } from "./code-block.tsx";
import { tokenize } from "./markdown-tokens.ts";

/** Markdown as elements. Nothing in it becomes HTML: tags show as text, and an image is a link to it. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  const tokens = tokenize(text);
  return <div className="markdown">{tokens ? renderAll(tokens) : <p className="verbatim">{text}</p>}</div>;
});

function renderAll(tokens: Token[]): ReactNode {
  return keyed(tokens, (token) => render(token as MarkedToken));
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
    case "html":
      return token.block ? <p className="verbatim">{token.raw.trimEnd()}</p> : token.raw;
    case "text":
      return token.tokens ? renderAll(token.tokens) : decodeEntities(token.text);
    default:
      return token.text;
  }
}

function renderLink({ href, raw }: Tokens.Link | Tokens.Image, label: ReactNode): ReactNode {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return raw;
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
