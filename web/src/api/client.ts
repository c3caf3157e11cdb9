import type { ErrorCode } from "../../../src/core/errors.ts";

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
type Query = Record<string, string | number | boolean | undefined>;

/** A browser may first ask where to save a file. */
const KEEP_DOWNLOAD_MS = 10 * 60_000;

/** A request that failed. Its message is fit to show. */
export class ApiError extends Error {
  readonly code: ErrorCode | "unreachable";

  constructor(code: ApiError["code"], message: string) {
    super(message);
    this.code = code;
  }
}

/** The full address of one of the daemon's paths, under whatever prefix the app is served. */
export function apiUrl(path: string): string {
  return new URL(`..${path}`, document.baseURI).href;
}

/** A path with its values escaped: path`/api/threads/${id}`. An object becomes a query string, with its `?`. */
export function path(parts: TemplateStringsArray, ...values: (string | Query)[]): string {
  const escaped = values.map((value) => {
    if (typeof value === "string") return encodeURIComponent(value);
    const given = Object.entries(value).filter(([, one]) => one !== undefined);
    return `?${new URLSearchParams(given.map(([name, one]) => [name, String(one)]))}`;
  });
  return String.raw({ raw: parts }, ...escaped);
}

/** Calls the daemon, and throws an `ApiError` unless it succeeds. */
export async function api<Answer = unknown>(method: Method, path: string, body?: unknown): Promise<Answer> {
  return (await request(method, path, body)).json().catch(() => Promise.reject(unreachable()));
}

/** Saves the file that a POST gives. It takes a body, so that what it needs stays out of URLs and logs. */
export async function download(path: string, body: unknown): Promise<void> {
  const response = await request("POST", path, body);
  const file = await response.blob().catch(() => {
    throw new ApiError("unreachable", "The download broke off. The daemon’s log has the cause.");
  });
  const [, name = ""] = /filename="(.*)"/.exec(response.headers.get("content-disposition") ?? "") ?? [];
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_DOWNLOAD_MS);
}

async function request(method: Method, path: string, body?: unknown): Promise<Response> {
  const json =
    body === undefined ? {} : { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(apiUrl(path), { method, ...json }).catch(() => undefined);
  if (response?.ok) return response;
  const answer = await response?.json().catch(() => undefined);
  if (typeof answer?.error === "string") throw new ApiError(answer.code, answer.error);
  throw unreachable(response ? ` (status ${response.status})` : "");
}

const unreachable = (cause = "") =>
  new ApiError("unreachable", `Tandem cannot be reached${cause}. Check that it is running, and try again.`);
