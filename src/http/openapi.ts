import { z } from "zod";
import type { Route } from "./route.ts";

const Failure = z.looseObject({ error: z.string(), code: z.string() });

/** Describes routes as OpenAPI 3.1, from the same schemas that check their input. */
export function describeApi(routes: Route[], version: string) {
  const paths: Record<string, Record<string, unknown>> = {};
  for (const route of routes) {
    const template = route.path.replace(/:(\w+)(\{[^}]*\})?/g, "{$1}");
    paths[template] = { ...paths[template], [route.method.toLowerCase()]: describeRoute(route, template) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Tandem", version, license: { name: "AGPL-3.0-only", identifier: "AGPL-3.0-only" } },
    servers: [{ url: "/" }, { url: "/agent" }],
    paths,
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      responses: { Failure: { description: "The cause and the fix", content: asJson(Failure) } },
    },
  };
}

function describeRoute({ summary, scope, memberScope, query, body, answer, status = 200 }: Route, template: string) {
  const { properties = {}, required = [] } = query ? schemaOf(query) : {};
  const inPath = [...template.matchAll(/\{(\w+)\}/g)].map(([, name]) => name);
  return {
    summary,
    description:
      memberScope && scope !== "public"
        ? `A member can call it for what is their own${memberScope === "public" ? "" : `, with ${memberScope}`}.`
        : undefined,
    security: scope === "public" ? [] : [{ bearer: [scope] }],
    parameters: [
      ...inPath.map((name) => ({ name, in: "path", required: true, schema: { type: "string" } })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
    ],
    requestBody: body && { content: asJson(body) },
    responses: {
      [status]: { description: summary, content: typeof answer === "string" ? { [answer]: {} } : asJson(answer) },
      default: { $ref: "#/components/responses/Failure" },
    },
  };
}

function asJson(schema: z.ZodType) {
  return { "application/json": { schema: schemaOf(schema) } };
}

function schemaOf(schema: z.ZodType) {
  const { $schema: _, ...described } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return described;
}
