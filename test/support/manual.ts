import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { marked } from "marked";
import { REPO } from "./checkout.ts";

function read(path) {
  const text = readFileSync(join(REPO, path), "utf8");
  const tokens = [];
  marked.walkTokens(marked.lexer(text), (token) => void tokens.push(token));
  return { path, text, tokens };
}

/** Every page of the manual, each with all its Markdown tokens in order. */
export const PAGES = [
  ...["README.md", "CONTRIBUTING.md", "CHANGELOG.md"],
  ...readdirSync(join(REPO, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
].map(read);

export const pageAt = (path) => PAGES.find((page) => page.path === path);

/** The rows of a page's tables, as the Markdown of their cells. With `heading`, only those of that section. */
export function rowsOf(path, heading) {
  let section = "";
  return pageAt(path).tokens.flatMap((token) => {
    if (token.type === "heading") section = token.text;
    const isWanted = token.type === "table" && (heading === undefined || section === heading);
    return isWanted ? token.rows.map((cells) => cells.map((cell) => cell.text)) : [];
  });
}
