import { type RawBuilder, type SqlBool, sql } from "kysely";
import { EVERYONE, FIRST_OWNER, only } from "../../core/audience.ts";
import { TandemError } from "../../core/errors.ts";
import type { FieldFilter, NoteQuery, Scalar, TagDeclaration, VaultView } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { within } from "../../db/audience.ts";
import type { Db } from "../../db/database.ts";
import type { Matches } from "../../db/dialect.ts";
import { notesMatching } from "../../db/search.ts";
import { withDescendants } from "../tags.ts";
import { facetNumber, facetValue, fieldFacet, ORDINARY, TAG } from "./facets.ts";

/** A select of `note_seq` that an index answers. */
export type Source = RawBuilder<unknown>;

/** One condition of a query, in the two forms that a plan chooses between. */
export interface Filter {
  /** Checks one row of `notes`. */
  test: RawBuilder<SqlBool>;
  /** Between them, these list exactly the notes that pass. */
  sources?: Source[];
  /** Set when the sources' index is not in the order of creation. */
  unordered?: boolean;
}

const RANGES = { gt: sql`>`, gte: sql`>=`, lt: sql`<`, lte: sql`<=` };
const LAST_CHARACTER = "\u{10FFFF}";

export function queryFilters(db: Db, query: NoteQuery, declared: TagDeclaration[]): Filter[] {
  const { tag = [], exclude_tag = [], path, path_prefix, search, metadata = {} } = query;
  const tagged = (roots: string[]) => facetIn(TAG, withDescendants(roots, declared));
  const filters = Object.entries(metadata).flatMap(([key, filter]) =>
    fieldFilters(key, typeof filter === "object" ? filter : { eq: filter }),
  );
  if (tag.length > 0) filters.push(...(query.tag_match === "all" ? tag.map((one) => tagged([one])) : [tagged(tag)]));
  if (exclude_tag.length > 0) filters.push(not(tagged(exclude_tag)));
  if (path) filters.push(indexedColumn(sql`path = ${path}`));
  if (path_prefix) filters.push(pathStartsWith(path_prefix));
  if (search?.trim()) filters.push(listedBy(notesMatching(db, search)));
  return filters;
}

export function listedBy({ whole, sliced }: Matches): Filter {
  const test = sql<SqlBool>`exists (select 1 from (${whole}) hit where note_seq = notes.seq)`;
  return either([{ test, sources: [whole] }, ...(sliced ? [amongAll(sliced)] : [])]);
}

/** For a source that is costly to look up: the test lists it once, and not for each note. */
export const amongAll = (source: Source): Filter => ({ test: sql`(seq + 0) in (${source})`, sources: [source] });

/** An expression, so that the database walks the index that the query is about, and not that of the vaults. */
export const isInVault = (vault: string) => sql<SqlBool>`(vault || '') = ${vault}`;

export function viewFilters(vault: string, view: VaultView = {}): Filter[] {
  const { tags, creator, reserved } = view;
  // The embedded vault may hold most notes, so an index of those would be of no use.
  const sources = vault === EMBEDDED ? undefined : [sql`select seq as note_seq from notes where vault = ${vault}`];
  const filters: Filter[] = [
    { test: isInVault(vault), sources },
    ...audienceFilters(view),
    ...(tags ? [facetIn(TAG, tags)] : []),
  ];
  if (creator !== undefined) filters.push({ ...indexedColumn(sql`creator = ${creator}`), unordered: false });
  if (!reserved) return filters;
  const { except } = reserved;
  const named = except && !except.isNameShared ? [facetIn(fieldFacet("agent"), [except.name])] : [];
  const own = except ? [...named, indexedColumn(sql`id = ${except.definitionId}`)] : [];
  filters.push(either([facetIn(ORDINARY.name, [ORDINARY.value]), ...own]));
  if (reserved.tags.length > 0) filters.push({ test: either([not(facetIn(TAG, reserved.tags)), ...own]).test });
  return filters;
}

function audienceFilters({ audiences = EVERYONE, sharedTags = [] }: VaultView): Filter[] {
  if (audiences === EVERYONE) return [];
  // Most notes are the owner's, so an index of those would be of no use.
  const isIndexed = audiences.own !== FIRST_OWNER && !audiences.withGroups;
  const own = { ...indexedColumn(within(audiences)), unordered: false };
  const shared = facetIn(TAG, sharedTags);
  const exact = { test: sql<SqlBool>`${own.test} or (${within(only(FIRST_OWNER))} and ${shared.test})` };
  return isIndexed ? [either([own, shared]), exact] : [exact];
}

export function facetIn(name: string, values: string[]): Filter {
  return {
    test: values.length > 0 ? hasFacet(name, sql`value in (${sql.join(values)})`) : sql`false`,
    sources: values.map((value) => sql`select note_seq from note_facets where name = ${name} and value = ${value}`),
  };
}

export function facetStartsWith(name: string, start: string): Filter {
  const inRange = sql`value >= ${start} and value < ${start + LAST_CHARACTER}`;
  const source = sql`select distinct note_seq from note_facets where name = ${name} and ${inRange}`;
  return amongAll(source);
}

export function allOf(filters: Filter[]): RawBuilder<SqlBool> {
  return sql`${sql.join([sql`true`, ...filters.map(({ test }) => sql`(${test})`)], sql` and `)}`;
}

function fieldFilters(key: string, filter: FieldFilter): Filter[] {
  const field = key === "created_at" || key === "updated_at" ? timeField(key) : metadataField(key);
  const { eq, ne, not_in, exists } = filter;
  const filters = (["gt", "gte", "lt", "lte"] as const).flatMap((operator) => {
    const bound = filter[operator];
    return bound === undefined ? [] : [field.compare(RANGES[operator], bound)];
  });
  if (eq !== undefined) filters.push(field.oneOf([eq]));
  if (ne !== undefined) filters.push(not(field.oneOf([ne])));
  if (filter.in) filters.push(field.oneOf(filter.in));
  if (not_in) filters.push(not(field.oneOf(not_in)));
  if (exists !== undefined) filters.push(exists ? field.present : not(field.present));
  return filters;
}

interface Field {
  present: Filter;
  oneOf(values: Scalar[]): Filter;
  compare(operator: RawBuilder<unknown>, bound: Scalar): Filter;
}

function metadataField(key: string): Field {
  const name = fieldFacet(key);
  return {
    present: { test: hasFacet(name, sql`true`) },
    oneOf: (values) => facetIn(name, values.map(facetValue)),
    compare(operator, bound) {
      const number = facetNumber(bound);
      const asText = sql`value ${operator} ${facetValue(bound)}`;
      return {
        test: hasFacet(name, number === null ? asText : sql`coalesce(number ${operator} ${number}, ${asText})`),
      };
    },
  };
}

function timeField(column: "created_at" | "updated_at"): Field {
  function compare(operator: RawBuilder<unknown>, bound: Scalar): Filter {
    const time = new Date(String(bound)).toJSON();
    if (!time) throw new TandemError("invalid_request", `Compare "${column}" with a time like 2027-01-31T08:00:00Z.`);
    return { test: sql`${sql.ref(column)} ${operator} ${time}` };
  }
  return {
    present: { test: sql`true` },
    oneOf: (values) => ({ test: either(values.map((value) => compare(sql`=`, value))).test }),
    compare,
  };
}

function hasFacet(name: string, condition: RawBuilder<unknown>): RawBuilder<SqlBool> {
  return sql`exists (select 1 from note_facets where note_seq = notes.seq and name = ${name} and ${condition})`;
}

function indexedColumn(test: RawBuilder<SqlBool>): Filter {
  return { test, sources: [sql`select seq as note_seq from notes where ${test}`], unordered: true };
}

function pathStartsWith(prefix: string): Filter {
  const inRange = (path: RawBuilder<unknown>) =>
    sql<SqlBool>`${path} >= ${prefix} and ${path} < ${prefix + LAST_CHARACTER}`;
  // An expression keeps the test off the index, by which a large folder would be read and sorted whole.
  return { ...indexedColumn(inRange(sql`path`)), test: inRange(sql`(path || '')`) };
}

export function either(filters: Filter[]): Filter {
  return {
    test: sql`${sql.join([sql`false`, ...filters.map(({ test }) => test)], sql` or `)}`,
    sources: filters.flatMap(({ sources = [] }) => sources),
  };
}

export function not({ test }: Filter): Filter {
  return { test: sql`not (${test})` };
}
