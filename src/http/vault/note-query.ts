import { z } from "zod";
import { TandemError } from "../../core/errors.ts";
import { parse } from "../../core/parse.ts";
import type { NoteQuery } from "../../core/ports/vault.ts";
import { noteQuery } from "../../vault/input.ts";

const FIELD_FILTER = /^meta(?:data)?\[([^\]]+)\](?:\[(\w+)\](?:\[\])?)?$/;

/** An empty parameter counts as absent, as a form sends it. */
const parameter = <Value extends z.ZodType>(value: Value) =>
  z.preprocess((text) => (text === "" ? undefined : text), value.optional());

const text = parameter(z.string());
const count = parameter(z.string().regex(/^\d+$/, "must be a whole number").transform(Number));
const lowerCase = parameter(z.string().toLowerCase());

export const flag = parameter(z.stringbool("must be true or false"));

export const listParameters = z.object({
  tag: text.describe("Repeat it, or part tags with commas."),
  tag_match: lowerCase.describe("any (default) or all."),
  exclude_tag: text,
  path: text,
  path_prefix: text,
  search: text.describe('Words and "quoted phrases" that must all occur. With sort=relevance, only the phrases must.'),
  prefix: flag.describe("With sort=relevance, the last word also matches the start of a word."),
  include_content: flag,
  include_attachments: flag,
  sort: lowerCase.describe(
    "asc (default) or desc, by creation; updated, for the latest change first; or relevance, to rank a search.",
  ),
  limit: count,
  offset: count,
  cursor: z.string().optional().describe("Walks in order of change. Empty to begin."),
});

/** Adds what a flat object of parameters cannot hold: repeated tags, and `meta[field][operator]=value`. */
export function readNoteQuery(flat: z.output<typeof listParameters>, url: string): NoteQuery {
  const { searchParams } = new URL(url);
  const all = (name: string) => [...searchParams.getAll(name), ...searchParams.getAll(`${name}[]`)];
  const query = { ...flat, tag: all("tag"), exclude_tag: all("exclude_tag"), metadata: fieldFilters(searchParams) };
  return parse(noteQuery, query, "The query");
}

function fieldFilters(parameters: URLSearchParams): Record<string, unknown> {
  const filters = new Map<string, Record<string, unknown>>();
  for (const name of new Set(parameters.keys())) {
    if (!/^meta(data)?(\[|$)/.test(name)) continue;
    const [, field, operator = "eq"] = FIELD_FILTER.exec(name) ?? [];
    if (!field) {
      throw new TandemError("invalid_request", `Write "${name}" as meta[field]=value or meta[field][operator]=value.`);
    }
    filters.set(field, { ...filters.get(field), [operator]: operand(name, operator, parameters.getAll(name)) });
  }
  return Object.fromEntries(filters);
}

function operand(name: string, operator: string, values: string[]): unknown {
  if (operator === "in" || operator === "not_in") {
    return name.endsWith("[]") ? values : values.flatMap((value) => value.split(","));
  }
  if (values.length > 1) throw new TandemError("invalid_request", `"${name}" is given twice. Use [in] for a choice.`);
  return operator === "exists" ? (parse(flag, values[0], `"${name}"`) ?? true) : values[0];
}
