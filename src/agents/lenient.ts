import { homedir } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { z } from "zod";
import { parseJson } from "../core/parse.ts";

// Schemas for fields as people write them: any letter case, stray spaces, lists as text, `~` in paths.

/** Makes `systemPromptMode`, `system-prompt-mode` and `System Prompt Mode` one key. */
export function foldKey(key: string): string {
  return key.toLowerCase().replace(/[\s_-]/g, "");
}

/** Gives the name in `shape` that a key spells, if any. */
export function namesIn(shape: object): (key: string) => string | undefined {
  const names = new Map(Object.keys(shape).map((name) => [foldKey(name), name]));
  return (key) => names.get(foldKey(key));
}

/** Trims text, reads a number or a boolean as text, and blank as absent. */
function tidy(value: unknown): unknown {
  const isScalar = typeof value === "string" || typeof value === "number" || typeof value === "boolean";
  return isScalar ? String(value).trim() || undefined : (value ?? undefined);
}

/** Notes hold structured values as JSON text. Text that only looks like JSON is left for the schema to refuse. */
function unpack(value: unknown): unknown {
  const tidied = tidy(value);
  try {
    return typeof tidied === "string" && /^[[{]/.test(tidied) ? parseJson(tidied, "The value") : tidied;
  } catch {
    return tidied;
  }
}

export const text = <Schema extends z.ZodType>(schema: Schema) => z.preprocess(tidy, schema);

/** One of `values`, or one of their former spellings. */
export function choice<const Value extends string>(
  values: readonly Value[],
  fallback: NoInfer<Value>,
  aliases: Record<string, NoInfer<Value>> = {},
) {
  const spellings = new Map(
    [...values.map((value) => [value, value] as const), ...Object.entries(aliases)].map(([spelling, value]) => [
      foldKey(spelling),
      value,
    ]),
  );
  return z.preprocess((value) => {
    const tidied = tidy(value);
    return typeof tidied === "string" ? (spellings.get(foldKey(tidied)) ?? tidied) : tidied;
  }, z.enum(values).default(fallback));
}

/** A yes or a no. */
export const flag = (fallback: "true" | "false") =>
  choice(["true", "false"], fallback, { yes: "true", on: "true", no: "false", off: "false" }).transform(
    (word) => word === "true",
  );

/** An array, JSON text, a lone item, or text with `separator` between the items. */
export function list<Item extends z.ZodType>(item: Item, separator = /[\s,]+/) {
  return z.preprocess((value) => {
    const unpacked = unpack(value) ?? [];
    const items =
      typeof unpacked === "string" && !/^(\{|\[\s*[{"])/.test(unpacked) ? unpacked.split(separator) : [unpacked].flat();
    return items.filter((entry) => tidy(entry) !== undefined);
  }, z.array(item).max(200));
}

/** An object with these fields and no others. With `shorthand`, plain text stands for that one field. */
export function record<Shape extends z.ZodRawShape>(shape: Shape, shorthand?: keyof Shape) {
  const nameOf = namesIn(shape);
  return z.preprocess((value, context) => {
    const unpacked = unpack(value) ?? {};
    if (typeof unpacked === "string" && shorthand && !/^[[{]/.test(unpacked)) return { [shorthand]: unpacked };
    if (typeof unpacked !== "object" || Array.isArray(unpacked)) return unpacked;
    const fields = new Map<string, unknown>();
    for (const [key, field] of Object.entries(unpacked)) {
      const name = nameOf(key) ?? key;
      if (fields.has(name)) context.addIssue({ code: "custom", path: [name], message: "is given twice. Keep one" });
      fields.set(name, field);
    }
    return Object.fromEntries(fields);
  }, z.strictObject(shape));
}

export const absolutePath = z
  .string()
  .transform((path) => path.replace(/^~(?=\/|$)/, () => homedir()))
  .refine((path) => isAbsolute(path) && !/\p{Cc}/u.test(path), "must be an absolute path, such as /srv/site or ~/site")
  .transform((path) => resolve(path));
