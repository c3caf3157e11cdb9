import { isDeepStrictEqual } from "node:util";

type Schema = { [keyword: string]: unknown };

/** A model seldom comes near these, and the error of a call that does names them. */
const LEFT_OUT = ["$schema", "minLength", "maxLength", "maxItems", "propertyNames"];

const isSchema = (value: unknown): value is Schema => typeof value === "object" && value !== null;

/** A tool's input schema as a model needs it, since every call to the model pays for it. Each input that it allows is still valid in form. */
export function briefSchema(schema: Schema, outer?: Schema): Schema {
  const { anyOf, items, properties, additionalProperties, ...rest } = schema;
  const brief = Object.fromEntries(Object.entries(rest).filter(([keyword]) => !LEFT_OUT.includes(keyword)));

  if (Array.isArray(anyOf)) {
    // One string may stand for a list, and null for nothing. A model needs only one way to say each.
    const hasList = anyOf.some(({ type }) => type === "array");
    const ways = anyOf
      .filter(({ type }) => type !== "null" && !(hasList && type === "string"))
      .map((way) => briefSchema(way));
    Object.assign(brief, ways.length === 1 ? ways[0] : { anyOf: ways });
  }
  if (isSchema(items))
    brief.items = repeats(items, outer)
      ? { type: "object", description: "Takes the fields above." }
      : briefSchema(items);
  if (isSchema(properties))
    brief.properties = Object.fromEntries(
      Object.entries(properties).map(([name, inner]) => [name, briefSchema(Object(inner), schema)]),
    );
  if (isSchema(additionalProperties) && Object.keys(additionalProperties).length > 0)
    brief.additionalProperties = briefSchema(additionalProperties);
  return brief;
}

/** Whether the items of a batch have the fields of the tool's own input. */
function repeats({ properties }: Schema, outer?: Schema): boolean {
  const fields = Object.entries(Object(properties));
  return (
    fields.length > 0 && fields.every(([name, field]) => isDeepStrictEqual(field, Object(outer?.properties)[name]))
  );
}
