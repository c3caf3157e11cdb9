import type { Context } from "hono";
import { z } from "zod";
import { TandemError } from "../core/errors.ts";
import { readAtMost } from "../core/files.ts";
import { parseJsonBody } from "../core/json-body.ts";
import { parse } from "../core/parse.ts";
import type { Principal, Scope } from "../core/principal.ts";
import { jsonResponse } from "./json-response.ts";

const MAX_BODY_BYTES = 1024 * 1024;

/** The names of a path's `:parameters`. */
type ParamNames<Path> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamNames<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

/** All that the router, the token check and `openapi.json` need to know of a route. */
interface Description<Query, Body, Answer> {
  summary: string;
  /** Without one, the route is for owners alone. */
  scope?: Scope | "public";
  /** Opens the route to the members who have this scope. It must then keep to `audiencesOf(principal)`. */
  memberScope?: Scope | "public";
  /** The route has no `:channel`, and itself keeps a token that is limited to one channel within it. */
  checksChannel?: boolean;
  /** For an address that people type into another service, where they would not see a 404. */
  allowsClosingSlash?: boolean;
  query?: Query;
  /** A JSON body. An empty one reads as `{}`. */
  body?: Body;
  maxBodyBytes?: number;
  /** The JSON answer, or the media type of a route that makes its own `Response`. Without one, it is `{ok: true}`. */
  answer?: Answer | string;
  status?: 200 | 201;
}

interface Input<Path, Query, Body> {
  params: Record<ParamNames<Path>, string>;
  query: z.output<Query>;
  body: z.output<Body>;
  /** Has no scopes when a public route is called without a token. */
  principal: Principal;
  request: Request;
}

export interface Route extends Description<z.ZodObject, z.ZodType, z.ZodType> {
  method: string;
  path: string;
  scope: Scope | "public";
  answer: z.ZodType | string;
  /** Runs once the token has been checked. */
  respond(context: Context, principal: Principal): Promise<Response>;
}

/**
 * Describes a route once, for serving, checking and documenting it. A `:channel` in its path is checked against a
 * token that is limited to one channel.
 */
export function route<Path extends string, Query extends z.ZodObject, Body extends z.ZodType, Answer extends z.ZodType>(
  address: `${Method} ${Path}`,
  description: Description<Query, Body, Answer> & {
    handle(input: Input<Path, Query, Body>): Promise<z.input<Answer> | Response>;
  },
): Route {
  const [method = "", path = ""] = address.split(" ");
  const { handle, query, body, scope = "agent:admin", maxBodyBytes = MAX_BODY_BYTES, status = 200 } = description;
  return {
    ...description,
    method,
    path,
    scope,
    answer: description.answer ?? ok({}),
    async respond(context, principal) {
      const request = context.req.raw;
      const input = {
        params: context.req.param(),
        query: query && parse(query, context.req.query(), "The query"),
        body: body && parse(body, await parseJsonBody(await readBody(request, maxBodyBytes)), "The request body"),
        principal,
        request,
      };
      const answer = await handle(input as Input<Path, Query, Body>);
      return answer instanceof Response ? answer : jsonResponse(description.answer ? answer : { ok: true }, status);
    },
  };
}

/** Reads a request's body, and refuses it as soon as it is known to pass `maxBytes`. */
export async function readBody(request: Request, maxBytes: number): Promise<Buffer<ArrayBuffer>> {
  const isTooLarge = Number(request.headers.get("content-length")) > maxBytes;
  const body = !isTooLarge && (await readAtMost(request.body?.values({ preventCancel: true }), maxBytes));
  if (body) return body;
  const limit = maxBytes < 2 ** 20 ? `${maxBytes / 1024} KB` : `${Math.round(maxBytes / 2 ** 20)} MB`;
  throw new TandemError("too_large", `The request is over ${limit}. Send less at a time.`);
}

export const ok = <Shape extends z.ZodRawShape>(shape: Shape) => z.object({ ok: z.boolean(), ...shape });

export const count = (fallback: number, max: number) => z.coerce.number().int().min(1).max(max).default(fallback);
