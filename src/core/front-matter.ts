import { isMap, isScalar, isSeq, type Pair, parseDocument, type SchemaOptions, visit } from "yaml";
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
}

/**
 * The fields of front matter. What is valid YAML is taken as written. Otherwise the entries that are not are repaired,
 * and if that fails too, the error says why and at which line of the file.
 */
export function parseFrontMatter(head: string, { schema, repair }: Options = {}): Record<string, unknown> {
  const asWritten = read(head, schema);
  if ("fields" in asWritten) return asWritten.fields;
  const entries = (repair?.(head) ?? head).split(ENTRY);
  const repaired = read(
    entries.map((entry) => ("fields" in read(entry, schema) ? entry : repairEntry(entry))).join(""),
    schema,
  );
  if ("fields" in repaired) return repaired.fields;
  throw new Error(repaired.problem.replace(/ at line (\d+)[\s\S]*/, (_, line) => `, at line ${Number(line) + 1}`));
}

function read(source: string, schema: Options["schema"]): { fields: Record<string, unknown> } | { problem: string } {
  const document = parseDocument(source, schema ? { schema } : {});
  let problem = document.errors[0]?.message;
  if (document.contents && !isMap(document.contents)) problem ??= "Expected lines such as `name: scout`";
  visit(document, {
    Pair(_, pair) {
      const key = isScalar(pair.key) ? String(pair.key.source) : "";
      // To YAML, a no-break space is a letter. Someone who pasted it meant it as indentation.
      if (key.startsWith("\u00a0")) problem ??= "A line is indented with a no-break space";
      if (key.toLowerCase() === "tags") keepHashtags(pair, source);
    },
  });
  try {
    return problem ? { problem } : { fields: { ...document.toJS() } };
  } catch (error) {
    return { problem: messageOf(error) };
  }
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
