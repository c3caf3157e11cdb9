/** The ways in which a program written against the `released` OpenAPI document would break on the `present` one. */
export function breakingChanges(released, present): string[] {
  return Object.entries(released.paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, before]) => {
      const now = present.paths[path]?.[method];
      return (now ? [...inOperation(before, now)] : ["is gone"]).map((change) => `${method} ${path}: ${change}`);
    }),
  );
}

function* inOperation(before, now) {
  if (JSON.stringify(before.security) !== JSON.stringify(now.security) && now.security.length > 0)
    yield "needs another scope";
  yield* inSchema(queryOf(before), queryOf(now), "query", "input");
  yield* inSchema(jsonOf(before.requestBody), jsonOf(now.requestBody), "body", "input");
  for (const [status, answer] of Object.entries(before.responses)) {
    if (!now.responses[status]) yield `no longer answers ${status}`;
    else yield* inSchema(jsonOf(answer), jsonOf(now.responses[status]), "answer", "output");
  }
}

const jsonOf = (part) => part?.content?.["application/json"]?.schema;

function queryOf({ parameters }) {
  const query = parameters.filter((parameter) => parameter.in === "query");
  return {
    properties: Object.fromEntries(query.map(({ name, schema }) => [name, schema])),
    required: query.filter(({ required }) => required).map(({ name }) => name),
  };
}

/** An input may only get looser. An output may only gain fields and values. */
function* inSchema(before, now, where, direction) {
  if (!before) return;
  if (!now) return yield `${where} is gone`;
  const [oldForms, newForms] = [before, now].map((schema) => schema.anyOf ?? schema.oneOf ?? [schema]);
  if (oldForms[0] !== before || newForms[0] !== now) {
    const isKept = (form) => newForms.some((other) => [...inSchema(form, other, where, direction)].length === 0);
    if (!oldForms.every(isKept)) yield `${where} has lost one of its forms`;
    return;
  }

  const lacking = (these = [], among = []) => these.filter((one) => !among.includes(one));
  const valuesOf = (schema) => schema.enum ?? ("const" in schema ? [schema.const] : undefined);
  if (now.type && String(before.type) !== String(now.type)) yield `${where} has another type`;
  for (const value of lacking(valuesOf(before), valuesOf(now) ?? valuesOf(before))) yield `${where} is never ${value}`;
  if (direction === "input") {
    for (const name of lacking(now.required, before.required)) yield `${where}.${name} is now required`;
    for (const most of ["maximum", "maxLength", "maxItems"]) {
      if (now[most] < (before[most] ?? Infinity)) yield `${where} has a lower ${most}`;
    }
  } else {
    for (const name of lacking(before.required, now.required)) yield `${where}.${name} may be missing`;
  }
  yield* inSchema(before.items, now.items, `${where}[]`, direction);
  for (const [name, field] of Object.entries(before.properties ?? {})) {
    yield* inSchema(field, now.properties?.[name], `${where}.${name}`, direction);
  }
}
