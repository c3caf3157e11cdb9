import type { TagDeclaration } from "../core/ports/vault.ts";

/** A tag means the same with or without `#`. */
export function bareTag(tag: string): string {
  return tag.replace(/^[#\s]+/, "").trimEnd();
}

/** Whether Tandem might read a note with this tag as one of its own. */
export function isAgentTag(tag: string): boolean {
  return /^agent(\/|$)/i.test(bareTag(tag));
}

/** `roots`, and every tag whose `parent_names` lead to one of them. */
export function withDescendants(roots: string[], declared: TagDeclaration[]): string[] {
  const edges = declared.flatMap(({ tag, parent_names = [] }) => parent_names.map((parent) => ({ parent, tag })));
  const children = Map.groupBy(edges, ({ parent }) => parent);
  const found = new Set(roots);
  // A set's iterator also visits what is added meanwhile, each member once, so a cycle ends too.
  for (const parent of found) for (const { tag } of children.get(parent) ?? []) found.add(tag);
  return [...found];
}

const REMARKS = ["status", "pending", "reason", "warnings", "lastRunAt", "lastStatus"];

/** Whether Tandem writes this metadata key on a note with these tags, to say how it is doing. */
export const isRemark = (key: string, tags: string[]) => REMARKS.includes(key) && tags.some(isAgentTag);

/** The declarations that go or change with a tag: its own, and those that have it as a parent. */
export const declarationsNaming = (tag: string, declared: TagDeclaration[]) =>
  declared.filter((one) => one.tag === tag || one.parent_names?.includes(tag));
