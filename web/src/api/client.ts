import createClient, { createFinalURL, createQuerySerializer, defaultPathSerializer } from "openapi-fetch";
// `npm run api-types` makes this file from openapi.json. So does `npm test`, before it checks any types.
import type { paths } from "../../../dist/api/openapi.d.ts";
import type { ErrorCode } from "../../../src/core/errors.ts";

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

type Operation<M extends Method, P extends keyof paths> = NonNullable<paths[P][Lowercase<M>]>;
type Json<Content> = { content: { "application/json": Content } };

/** The paths that take a method. */
export type Path<M extends Method> = { [P in keyof paths]: Operation<M, P> extends never ? never : P }[keyof paths];

export type Body<M extends Method, P extends Path<M>> =
  Operation<M, P> extends { requestBody?: Json<infer Content> } ? (unknown extends Content ? never : Content) : never;

/** A call's `path` and `query` parameters, and its `body`. */
export type Input<M extends Method, P extends Path<M>> =
  Operation<M, P> extends { parameters: infer Parameters } ? Parameters & { body?: Body<M, P> } : never;

export type Answer<M extends Method, P extends Path<M>> =
  Operation<M, P> extends { responses: { 200: Json<infer Content> } | { 201: Json<infer Content> } } ? Content : never;

/** The arguments after a path. The input may be left out if nothing in it is required. */
export type Arguments<Given> = Partial<Given> extends Given ? [input?: Given] : [input: Given];

/** A browser may first ask where to save a file. */
const KEEP_DOWNLOAD_MS = 10 * 60_000;

/** A request that failed. Its message is fit to show. */
export class ApiError extends Error {
  readonly code: ErrorCode | "unreachable";
  /** The whole answer, whose other fields some refusals use to say more. */
  readonly details: Record<string, unknown>;

  constructor(code: ApiError["code"], message: string, details = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

export const detailsOf = (error: unknown) => (error instanceof ApiError ? error.details : {});

export const isUnreachable = (error: unknown) => error instanceof ApiError && error.code === "unreachable";

/** The daemon's address, under whatever prefix the app is served. */
const baseUrl = new URL("..", document.baseURI).href.replace(/\/$/, "");
const client = createClient<paths>({ baseUrl, fetch: fetchOrThrow });

/** Calls the daemon, and throws an `ApiError` unless it succeeds. */
export async function api<M extends Method, P extends Path<M>>(
  method: M,
  path: P,
  ...[input]: Arguments<Input<M, P>>
): Promise<Answer<M, P>> {
  return answerTo(method, path, input);
}

/** Posts a multipart form with one `file`. */
export function uploadFile<P extends Path<"POST">>(
  path: P,
  input: Input<"POST", P>,
  file: Blob,
  name: string,
): Promise<Answer<"POST", P>> {
  const body = new FormData();
  body.set("file", file, name);
  return answerTo("POST", path, { ...input, body });
}

async function answerTo(method: Method, path: string, input?: { body?: unknown }): Promise<never> {
  const { data } = await send(method, path, input).catch((error) => {
    throw error instanceof ApiError ? error : unreachable();
  });
  return data;
}

/** The full address of a route, for a link, a stream or a socket. */
export function apiUrl<P extends keyof paths>(path: P, ...[params]: Arguments<UrlInput<P>>): string {
  const serializers = { querySerializer: createQuerySerializer(), pathSerializer: defaultPathSerializer };
  return createFinalURL(path, { baseUrl, params: { ...params }, ...serializers });
}

type UrlInput<P extends keyof paths> = Operation<"GET" | "POST", P>["parameters"];

/** Saves the file that a POST gives. It takes a body, so that what it needs stays out of URLs and logs. */
export async function download<P extends Path<"POST">>(path: P, body: Body<"POST", P>): Promise<void> {
  await saveFile(await send("POST", path, { body }, "stream"));
}

/** Saves the file that a GET gives. Unlike a link, it throws if that is refused. */
export async function downloadFrom<P extends Path<"GET">>(path: P, input: Input<"GET", P>): Promise<void> {
  await saveFile(await send("GET", path, input, "stream"));
}

async function saveFile({ response }: { response: Response }): Promise<void> {
  const file = await response.blob().catch(() => {
    throw new ApiError("unreachable", "The download broke off. The daemon’s log has the cause.");
  });
  const [, name = ""] = /filename="(.*)"/.exec(response.headers.get("content-disposition") ?? "") ?? [];
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_DOWNLOAD_MS);
}

/** The callers' signatures have checked the input against the route, which the compiler cannot follow in here. */
function send(method: Method, path: string, { body, ...params }: { body?: unknown } = {}, parseAs = "json") {
  const request = client.request as (...args: unknown[]) => Promise<{ data: never; response: Response }>;
  return request(method, path, { params, body, parseAs });
}

async function fetchOrThrow(request: Request): Promise<Response> {
  const response = await fetch(request).catch(() => undefined);
  if (response?.ok) return response;
  const answer = await response?.json().catch(() => undefined);
  if (typeof answer?.error === "string") throw new ApiError(answer.code, answer.error, answer);
  if (response?.status === 413)
    throw new ApiError("too_large", "A proxy in front of Tandem refuses this much. Send less, or raise its limit.");
  throw unreachable(response ? ` (status ${response.status})` : "");
}

const unreachable = (cause = "") =>
  new ApiError("unreachable", `Tandem cannot be reached${cause}. Check that it is running, and try again.`);
