import * as fc from "fast-check";

const ODD_TEXTS = [
  ...[
    "",
    " ",
    ".",
    "..",
    "../..",
    "/",
    "\\",
    "\0",
    "a\0b",
    "\r\nx: y",
    "\uD800",
    "\uFEFF",
    "\u202E",
    "😀",
    "%",
    "%ZZ",
    "%00",
  ],
  ...["__proto__", "constructor", "null", "true", "-1", "0", "1e999", "NaN", "9007199254740993", "x".repeat(5000)],
  ...[
    "'; drop table messages; --",
    '"',
    "*",
    "(",
    "[",
    "{}",
    "<script>",
    "a:b",
    "http://",
    "http://127.0.0.1:9/",
    "* * * * *",
  ],
];
const ODD_NUMBERS = [0, 1, -1, 0.5, 2 ** 31, 2 ** 53, 1e308, -1e308];

/** Text that trips programs up, or one of the `known` names, so that a request also gets past the first look-up. */
export const oddText = (known) =>
  fc.oneof(fc.constantFrom(...known), fc.constantFrom(...ODD_TEXTS), fc.string({ unit: "binary", maxLength: 20 }));

/** Values that mostly have the form that a JSON Schema asks for, with something else at any depth. */
export function oddValue(schema, known, depth = 0) {
  const anything = fc.oneof(oddText(known), fc.constantFrom(null, true, ...ODD_NUMBERS), fc.jsonValue({ maxDepth: 2 }));
  const fitting = depth < 4 && fittingValue(schema, known, depth + 1);
  return fitting ? fc.oneof({ weight: 9, arbitrary: fitting }, { weight: 1, arbitrary: anything }) : anything;
}

function fittingValue(schema, known, depth) {
  const inner = (part = {}) => oddValue(part, known, depth);
  const choices = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (choices) return fc.oneof(...choices.map(inner));
  if (schema.enum || "const" in schema) return fc.constantFrom(...(schema.enum ?? [schema.const]));
  switch (schema.type) {
    case "string":
      return fc.oneof(fc.constantFrom(...known), oddText(known));
    case "integer":
    case "number":
      return fc.constantFrom(...ODD_NUMBERS);
    case "boolean":
      return fc.boolean();
    case "array":
      return fc.array(inner(schema.items), { maxLength: 2 });
    case "object": {
      if (!schema.properties) return fc.dictionary(oddText(known), inner(schema.additionalProperties), { maxKeys: 2 });
      const fields = Object.entries(schema.properties).map(([name, part]) => [
        name,
        schema.required?.includes(name)
          ? inner(part)
          : fc.oneof(fc.constant(undefined), fc.constant(undefined), inner(part)),
      ]);
      return fc.record(Object.fromEntries(fields));
    }
    default:
      return undefined;
  }
}
