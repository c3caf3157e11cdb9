import { TandemError } from "../../core/errors.ts";
import type { FieldFilter, ListedNote, NoteQuery, Scalar, TagDeclaration } from "../../core/ports/vault.ts";
import { facetNumber } from "../embedded/facets.ts";
import { withDescendants } from "../tags.ts";

type Test = (note: ListedNote) => boolean;

const TIMES = new Map<string, "createdAt" | "updatedAt">([
  ["created_at", "createdAt"],
  ["updated_at", "updatedAt"],
]);

/**
 * All of a query but its search, as a test of one note. An old vault passes over a filter on metadata without a word,
 * a new one takes indexed fields alone, and both ignore the case of a path. So what they list is only narrowed by them.
 */
export function matcherFor(query: NoteQuery, declared: TagDeclaration[]): Test {
  const { tag = [], exclude_tag = [], path, path_prefix, metadata = {} } = query;
  const tagged = (roots: string[]): Test => {
    const tags = withDescendants(roots, declared);
    return (note) => note.tags.some((one) => tags.includes(one));
  };
  const isExcluded = tagged(exclude_tag);
  const tests: Test[] = [
    ...(query.tag_match === "all" || tag.length === 0 ? tag.map((one) => tagged([one])) : [tagged(tag)]),
    (note) => !isExcluded(note),
    (note) => !path || note.path === path,
    (note) => !path_prefix || Boolean(note.path?.startsWith(path_prefix)),
    ...Object.entries(metadata).map(([key, filter]) =>
      fieldTest(key, typeof filter === "object" ? filter : { eq: filter }),
    ),
  ];
  return (note) => tests.every((test) => test(note));
}

function fieldTest(key: string, filter: FieldFilter): Test {
  const time = TIMES.get(key);
  const textOf = time ? (value: unknown) => asTime(key, value) : asText;
  return (note) => {
    const value = time ? note[time] : Object.hasOwn(note.metadata, key) ? note.metadata[key] : undefined;
    const isOneOf = (values: Scalar[]) => value !== undefined && values.map(textOf).includes(textOf(value));
    const stands = (bound: Scalar | undefined, ...orders: number[]) =>
      bound === undefined || (value !== undefined && orders.includes(compare(textOf(value), textOf(bound))));
    return (
      (filter.eq === undefined || isOneOf([filter.eq])) &&
      (filter.ne === undefined || !isOneOf([filter.ne])) &&
      (filter.in === undefined || isOneOf(filter.in)) &&
      !isOneOf(filter.not_in ?? []) &&
      (filter.exists === undefined || filter.exists === (value !== undefined)) &&
      stands(filter.gt, 1) &&
      stands(filter.gte, 1, 0) &&
      stands(filter.lt, -1) &&
      stands(filter.lte, -1, 0)
    );
  };
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

function asTime(field: string, value: unknown): string {
  const time = new Date(String(value)).toJSON();
  if (time) return time;
  throw new TandemError("invalid_request", `Compare "${field}" with a time like 2027-01-31T08:00:00Z.`);
}

function compare(one: string, other: string): number {
  const [first, second] = [facetNumber(one), facetNumber(other)];
  if (first !== null && second !== null) return Math.sign(first - second);
  return Number(one > other) - Number(one < other);
}
