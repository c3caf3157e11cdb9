import type { ErrorCode } from "../../../src/model/errors.ts";

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
type Query = Record<string, string | number | boolean | undefined>;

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
  const json =
    body === undefined ? {} : { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(apiUrl(path), { method, ...json }).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (response?.ok && answer !== undefined) return answer;
  if (typeof answer?.error === "string") throw new ApiError(answer.code, answer.error);
  const cause = response && !response.ok ? ` (status ${response.status})` : "";
  throw new ApiError("unreachable", `Tandem cannot be reached${cause}. Check that it is running, and try again.`);
}
