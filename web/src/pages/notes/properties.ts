import type { Note } from "../../../../src/core/ports/vault.ts";

type Metadata = Note["metadata"];

/** A property as it is typed. */
export interface PropertyRow {
  name: string;
  text: string;
  /** The name of the stored property that the row began as. */
  was?: string;
}

/** Whether a value can be typed one item to a line, and read back as it was. */
export const isLines = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((item) => typeof item === "string" && item !== "" && !item.includes("\n"));

function asText(value: unknown): string {
  if (typeof value === "string") return value;
  return isLines(value) ? value.join("\n") : value === null ? "" : JSON.stringify(value);
}

/** A property keeps its kind. A new one is a number or a truth value only if that loses nothing, as it would of 007. */
function asValue({ name, text }: PropertyRow, old: unknown): unknown {
  if (typeof old === "string") return text;
  if (isLines(old)) return text.split("\n").filter((line) => line.trim() !== "");
  if (typeof old === "object" && old !== null) {
    try {
      return JSON.parse(text);
    } catch {
      throw new Error(`The property “${name}” is not valid JSON. Correct it, or remove it and add it again as text.`);
    }
  }
  if (text === "true" || text === "false") return text === "true";
  return Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

export const rowsOf = (metadata: Metadata): PropertyRow[] =>
  Object.entries(metadata).map(([name, value]) => ({ name, text: asText(value), was: name }));

/** Only the properties that differ from those stored. A null removes one. */
export function changedProperties(stored: Metadata, rows: PropertyRow[]): Metadata {
  const changes = new Map<string, unknown>(Object.keys(stored).map((name) => [name, null]));
  const seen = new Set<string>();
  for (const row of rows) {
    const name = row.name === row.was ? row.name : row.name.trim();
    if (name === "" && row.text === "") continue;
    if (name === "") throw new Error("A property has no name. Give it one, or remove it.");
    if (seen.has(name)) throw new Error(`Two properties are named “${name}”. Rename or remove one.`);
    seen.add(name);
    const old = row.was === undefined ? undefined : stored[row.was];
    const isSame = old !== undefined && asText(old) === row.text;
    if (isSame && name === row.was) changes.delete(name);
    else changes.set(name, isSame ? old : asValue(row, old));
  }
  return Object.fromEntries(changes);
}
