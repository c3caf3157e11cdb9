import {
  type Document,
  isMap,
  isScalar,
  isSeq,
  type Pair,
  parseDocument,
  Scalar,
  type SchemaOptions,
  visit,
} from "yaml";
import { messageOf } from "./errors.ts";

const FRONT_MATTER = /^\s*---[ \t]*\n(?<head>(?:[^\n]*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|$)/;
/** Where a top-level key begins. */
const ENTRY = /^(?=[^\s#-])/m;

/** The lines between the dashes at the top of a Markdown text, and all below them. Undefined if there are none. */
export function splitFrontMatter(markdown: string): { head: string; body: string } | undefined {
  const match = FRONT_MATTER.exec(markdown);
  return match ? { head: match.groups?.head ?? "", body: markdown.slice(match[0].length) } : undefined;
}

interface Options extends Pick<SchemaOptions, "schema"> {
  /** A repair that only this kind of file needs. It keeps the number of lines. */
  repair?(head: string): string;
  /** Takes a value as text where YAML would change or refuse it, such as `007`, `1.10`, `{{date}}` and `[[Link]]`. */
  asTyped?: boolean;
}

/**
 * The fields of front matter. What is valid YAML is taken as written. Otherwise the entries that are not are repaired,
 * and if that fails too, the error says why and at which line of the file.
 */
export function parseFrontMatter(head: string, options: Options = {}): Record<string, unknown> {
  const asWritten = read(head, options);
  if ("fields" in asWritten) return asWritten.fields;
  const repairs = options.asTyped ? [repairEntry, quoteValues] : [repairEntry];
  const entries = (options.repair?.(head) ?? head)
    .split(ENTRY)
    .map((entry) => repairs.reduce((text, repair) => ("fields" in read(text, options) ? text : repair(text)), entry));
  const repaired = read(entries.join(""), options);
  if ("fields" in repaired) return repaired.fields;
  throw new Error(repaired.problem.replace(/ at line (\d+)[\s\S]*/, (_, line) => `, at line ${Number(line) + 1}`));
}

function read(source: string, { schema, asTyped }: Options): { fields: Record<string, unknown> } | { problem: string } {
  const document = parseDocument(source, { logLevel: "error", ...(schema && { schema }) });
  let problem = document.errors[0]?.message;
  if (document.contents && !isMap(document.contents)) problem ??= "Expected lines such as `name: scout`";
  if (asTyped) keepAsTyped(document, source);
  visit(document, {
    Pair(_, pair) {
      const key = isScalar(pair.key) ? String(pair.key.source) : "";
      // To YAML, a no-break space is a letter. Someone who pasted it meant it as indentation.
      if (key.startsWith("\u00a0")) problem ??= "A line is indented with a no-break space";
      const isEmpty = isScalar(pair.value) && pair.value.source === "";
      if (/^tags?$/i.test(key) || (asTyped && isEmpty)) keepHashtags(pair, source);
    },
  });
  try {
    return problem ? { problem } : { fields: { ...document.toJS() } };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

function keepAsTyped(document: Document, source: string): void {
  visit(document, {
    Scalar(role, node) {
      const isChanged = typeof node.value === "number" && JSON.stringify(node.value) !== node.source;
      if (isChanged || role === "key" || node.value instanceof Object) node.value = node.source;
    },
    Collection(_, { flow, range }) {
      const typed = flow && range ? source.slice(range[0], range[1]) : "";
      return /^(\{\{.*\}\}|\[\[[^[\]]*\]\])$/.test(typed) ? new Scalar(typed) : undefined;
    },
  });
}

/** To YAML, `#work` is a comment. To whoever wrote it among their tags, it is a tag. */
function keepHashtags({ value }: Pair, source: string): void {
  for (const node of isSeq(value) ? value.items : [value]) {
    if (!isScalar(node) || node.type !== "PLAIN") continue;
    const [, hashtags] = /^[ \t]*(#\S.*?)(?:\s+#\s.*)?(?:\n|$)/.exec(source.slice(node.range?.[1])) ?? [];
    if (hashtags) node.value = `${node.source} ${hashtags}`.trim();
  }
}

/** Mends no-break spaces and tabs, and quotes the hosts and tags that YAML takes for an alias or a comment. */
function repairEntry(entry: string): string {
  return entry
    .replaceAll("\u00a0", " ")
    .replace(/^\t+/gm, (tabs) => "  ".repeat(tabs.length))
    .replace(/(?<=^ *(?:[\w-]+:|-)[ \t]+)\*\.\w.*?(?=[ \t]+#\s|$)/gm, (hosts) => JSON.stringify(hosts))
    .replace(/(?<=[[,]\s*)(?:\*\.|#)[^\s,"'\]]+(?=\s*(?:,[^"'\n]*)?\])/g, (item) => JSON.stringify(item));
}

/** Quotes each value that YAML refuses on its line, unless it opens a quote or a bracket and leaves it open. */
function quoteValues(entry: string): string {
  return entry.replace(/^( *(?:- +|[^\s#"'][^:\n]*: +))(\S.*)$/gm, (line, lead: string, value: string) => {
    const closer = { '"': '"', "'": "'", "[": "]", "{": "}" }[value.charAt(0)];
    const isOpen = closer !== undefined && !value.includes(closer, 1);
    if (isOpen || "fields" in read(`key:\n ${line}`, { asTyped: true })) return line;
    return lead + JSON.stringify(value.trimEnd());
  });
}
