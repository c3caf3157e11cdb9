import { z } from "zod";
import { type ErrorCode, ignoring, TandemError } from "../../core/errors.ts";
import { readAtMost } from "../../core/files.ts";
import { jsonOrNothing } from "../../core/parse.ts";
import { oneLine } from "../../core/text.ts";
import { MAX, refuseOver } from "../capacity.ts";

const TIMEOUT_MS = 20_000;
const FILE_TIMEOUT_MS = 300_000;

const OUTAGE_STATUSES = [429, 502, 503, 504];

const FAILURES: Record<string, string> = {
  ECONNREFUSED: "nothing listens there",
  ECONNRESET: "the connection broke",
  UND_ERR_SOCKET: "the connection broke",
  ENOTFOUND: "no such host",
  TIMEOUT: "no answer",
};

/** Where a vault is, and how to be let in. */
export interface Access {
  /** Such as `http://127.0.0.1:1940/vault/notes`. */
  base: string;
  token: string;
  /** Called when the vault has refused `token`. Says whether there may be another to try. */
  discard(): boolean;
}

export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export interface Call {
  query?: Record<string, string | number | boolean | undefined>;
  body?: object;
  /** The route takes an admin token. */
  asAdmin?: boolean;
  /** The path names something that may be missing. Otherwise a 404 means that this is no vault. */
  mayBeMissing?: boolean;
}

export interface WireDeps {
  name: string;
  access(verb: "write" | "admin"): Promise<Access>;
  /** Ends all requests, for a daemon that is stopping. */
  signal?: AbortSignal;
}

const Refusal = z.object({
  error: z.string(),
  error_type: z.string().optional(),
  message: z.string().optional(),
  current_updated_at: z.string().nullish(),
});

export type Wire = ReturnType<typeof createWire>;

/**
 * The one seam for requests to a remote vault. What a later attempt could get past, a refused token included, is
 * `vault_unavailable`, so that deliveries wait. Its detail `needs` is set when that takes the owner's help.
 */
export function createWire({ name, access, signal }: WireDeps) {
  let skewMs = 0;

  const unavailable = (problem: string, needs?: "token" | "address") =>
    new TandemError("vault_unavailable", `The vault ${name} ${problem}`, { needs });

  const silent = (error: unknown, method: Method) => {
    const cause = error instanceof Error && (error.cause ?? error);
    const how = cause instanceof Error && "code" in cause && typeof cause.code === "string" ? cause.code : "TIMEOUT";
    const doubt = method === "GET" || how === "ECONNREFUSED" ? "" : " The change may have been made: look first.";
    return unavailable(`cannot be reached (${FAILURES[how] ?? how}). Check that it is running, and try again.${doubt}`);
  };

  async function request(method: Method, path: string, call: Call, isRetry = false): Promise<Response> {
    const { base, token, discard } = await access(call.asAdmin ? "admin" : "write");
    const given = Object.entries(call.query ?? {}).filter(([, value]) => value !== undefined);
    const query = new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)]));
    const form = call.body instanceof FormData ? call.body : undefined;
    const timeout = AbortSignal.timeout(path.startsWith("/storage/") ? FILE_TIMEOUT_MS : TIMEOUT_MS);
    const response = await fetch(`${base}/api${path}${query.size > 0 ? `?${query}` : ""}`, {
      method,
      headers: { authorization: `Bearer ${token}`, ...(!form && { "content-type": "application/json" }) },
      body: form ?? JSON.stringify(call.body),
      redirect: "manual",
      signal: AbortSignal.any(signal ? [signal, timeout] : [timeout]),
    }).catch((error) => Promise.reject(silent(error, method)));
    skewMs = Date.parse(response.headers.get("date") ?? "") - Date.now() || 0;
    if (response.ok) return response;
    const refusal = Refusal.safeParse(await readJson(response, method)).data;
    if (response.status === 401 && discard() && !isRetry) return request(method, path, call, true);
    throw errorFor(response.status, refusal, call);
  }

  function errorFor(status: number, refusal: z.output<typeof Refusal> | undefined, call: Call): TandemError {
    const said = oneLine(refusal?.message ?? refusal?.error ?? `status ${status}`, 200).replace(/\.$/, "");
    if (status === 401 || status === 403) {
      return unavailable(
        `refuses Tandem's token (${said}). Give it another with \`tandem vault token ${name}\`.`,
        "token",
      );
    }
    if (status === 404 && refusal && call.mayBeMissing && !/^vault/i.test(refusal.error)) {
      return new TandemError("not_found", `The vault ${name} says: ${said}.`);
    }
    if (status === 404 || status === 405 || status < 400) {
      return unavailable(`is not at its address (${said}). Check its name and its URL.`, "address");
    }
    const code = status === 413 ? "too_large" : refusal && codeOf(status, refusal.error_type);
    if (!code) {
      const problem = `The vault ${name} failed (${said}). Try again, or look at its log.`;
      return new TandemError("vault_unavailable", problem, {
        isOneRequest: !OUTAGE_STATUSES.includes(status) || undefined,
      });
    }
    const { error_type, current_updated_at } = refusal ?? {};
    return new TandemError(code, `The vault ${name} refused: ${said}.`, { error_type, current_updated_at });
  }

  async function readBytes(response: Response, method: Method, limit: number): Promise<Buffer> {
    const bytes = await readAtMost(response.body, limit).catch((error) => Promise.reject(silent(error, method)));
    return bytes ?? refuseOver(limit, "bytes in a vault's answer", "Make the note or the file smaller.");
  }

  async function readJson(response: Response, method: Method): Promise<unknown> {
    return jsonOrNothing((await readBytes(response, method, MAX.pageBytes)).toString());
  }

  return {
    /** The time by the vault's clock, which stamps its notes. It is up to a second behind. */
    now: () => Date.now() + skewMs,

    async json<Answer extends z.ZodType>(method: Method, path: string, answer: Answer, call: Call = {}) {
      const parsed = answer.safeParse(await readJson(await request(method, path, call), method));
      if (parsed.success) return parsed.data;
      throw unavailable("gave an answer that is not a vault's. Check its URL.", "address");
    },

    /** Begins a download. Either read it or cancel it. */
    async download(path: string) {
      const response = await request("GET", path, { mayBeMissing: true });
      return {
        headers: response.headers,
        read: () => readBytes(response, "GET", MAX.fileBytes),
        cancel: async () => response.body?.cancel().catch(() => {}),
      };
    },
  };
}

function codeOf(status: number, type: string | undefined): ErrorCode | undefined {
  if (status === 409) return type === "path_conflict" ? type : "conflict";
  if (status === 400 || status === 422) return type === "empty_note" ? type : "invalid_request";
  return undefined;
}

/** Nothing, in place of `not_found`. */
export const ifThere = <Found>(lookUp: Promise<Found>) => lookUp.catch(ignoring("not_found"));
