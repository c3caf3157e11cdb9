import type { z } from "zod";
import { type ErrorCode, TandemError } from "./errors.ts";
import { decodeText } from "./text.ts";

/** Whatever walks a value recursively, `JSON.stringify` included, overflows the stack on one deep enough. */
const MAX_DEPTH = 100;
const MANY_VALUES = 1000;

/** Checks input at the edge. The error names each field that is wrong; `subject` names the input as a whole. */
export function parse<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  subject: string,
  code: ErrorCode = "invalid_request",
): z.output<Schema> {
  // Describing every mistake in a long list takes seconds, so there the first one has to do.
  const options = { error: describeMismatch, abortEarly: countValues(input, MANY_VALUES) > MANY_VALUES };
  const result = schema.safeParse(input, options);
  if (result.success) return result.data;
  const problems = result.error.issues.slice(0, 5).map(({ path, message }) => {
    const sentence = `${path.length > 0 ? `"${fieldName(path)}"` : subject} ${message}`;
    return sentence.endsWith(".") ? sentence : `${sentence}.`;
  });
  throw new TandemError(code, problems.join(" "));
}

/** Parses JSON as editors and shells really write it, with or without a byte order mark. */
export const parseJson = (text: string, subject: string) => requireShallow(parseAnyJson(text, subject));

/** As `parseJson`, but the caller checks the depth. */
export function parseAnyJson(text: string, subject: string): unknown {
  try {
    return JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch {
    // The parser's own message quotes the input, which may hold a secret.
    throw new TandemError("invalid_json", `${subject} is not valid JSON. Check its quotes, commas and braces.`);
  }
}

export function requireShallow(value: unknown): unknown {
  if (isDeeperThan(MAX_DEPTH, value)) {
    const [field] = Object.entries(value ?? {}).find(([, inner]) => isDeeperThan(MAX_DEPTH - 1, inner)) ?? [];
    throw new TandemError(
      "invalid_json",
      `"${field?.slice(0, 60)}" is nested more than ${MAX_DEPTH} levels deep. Flatten it.`,
    );
  }
  return value;
}

/** Reads a JSON file. The error speaks of "It", so the caller puts the file's name before it. */
export function parseJsonFile<Schema extends z.ZodType>(schema: Schema, bytes: Uint8Array): z.output<Schema> {
  return parse(schema, parseJson(decodeText(bytes), "It"), "It");
}

/** For text that need not be JSON, such as another program's output. */
export function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** On an object with very many keys, this is twice as fast as `Object.values`, and its caller can stop early. */
const valuesIn = (value: object): IteratorObject<unknown> =>
  Array.isArray(value)
    ? value.values()
    : Object.keys(value)
        .values()
        .map((key) => Reflect.get(value, key));

/** Stops counting once there are more than `enough`. */
function countValues(value: unknown, enough: number): number {
  if (!Array.isArray(value) && value?.constructor !== Object) return 1;
  let count = 1;
  for (const inner of valuesIn(value)) {
    if (count > enough) break;
    count += countValues(inner, enough - count);
  }
  return count;
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || valuesIn(value).some((inner) => isDeeperThan(levels - 1, inner));
}

/** Finishes a sentence that starts with the field's name. A schema's own messages do the same. */
function describeMismatch(issue: z.core.$ZodRawIssue): string {
  switch (issue.code) {
    case "invalid_type":
      if (issue.input === undefined) return "is required";
      if (typeof issue.input === "number" && /int|number/.test(issue.expected))
        return `must be ${withArticle(issue.expected)}`;
      return `must be ${withArticle(issue.expected)}, not ${kindOf(issue.input)}`;
    case "invalid_value":
      return `must be one of ${issue.values.join(", ")}, not ${shown(issue.input)}`;
    case "too_small":
      if (issue.origin === "number") return `must be ${issue.inclusive ? "at least" : "above"} ${issue.minimum}`;
      return issue.minimum === 1 ? "must not be empty" : `must have a length of at least ${issue.minimum}`;
    case "too_big":
      return `must ${issue.origin === "number" ? "be" : "have a length of"} at most ${issue.maximum}`;
    case "unrecognized_keys":
      return `has no field ${issue.keys.map((key) => `"${key}"`).join(" or ")}`;
    case "invalid_format":
      return issue.format === "regex" ? `must match ${issue.pattern}` : `must be a valid ${issue.format}`;
    default:
      return issue.input === undefined ? "is required" : `cannot be ${kindOf(issue.input)} of this form`;
  }
}

function fieldName(path: PropertyKey[]): string {
  return path.map((key, at) => (typeof key === "number" ? `[${key}]` : `${at > 0 ? "." : ""}${String(key)}`)).join("");
}

function shown(value: unknown): string {
  if (value === undefined) return "missing";
  return typeof value === "object" ? kindOf(value) : JSON.stringify(value).slice(0, 60);
}

function kindOf(value: unknown): string {
  return value === null ? "null" : withArticle(Array.isArray(value) ? "array" : typeof value);
}

function withArticle(type: string): string {
  const noun = { record: "object", int: "whole number" }[type] ?? type;
  return `${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}`;
}
