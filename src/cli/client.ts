import { isErrorCode, TandemError } from "../core/errors.ts";
import type { Config } from "../daemon/config.ts";
import { findDaemon, findWorker } from "../daemon/daemon-file.ts";

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export type Client = ReturnType<typeof createClient>;

/** A daemon other than this machine's own, or another token for it. */
interface Elsewhere {
  url?: string;
  find?(): { url: string; token: string } | undefined;
}

/** Calls the running daemon. It is looked for at each call, so a command can outlast a restart. */
export function createClient(config: Config, { url, find = () => findDaemon(config) }: Elsewhere = {}) {
  function whyNoAnswer(): string {
    if (url) return `Tandem does not answer at ${url}. Start it, or check the address.`;
    if (findWorker(config))
      return `A worker is running on ${config.dataDir}, and it takes no commands. Run this beside a \`tandem serve\` node.`;
    return `Tandem is not running on ${config.dataDir}. Start it with \`tandem${config.demo ? " --demo" : ""}\`${config.demo ? "" : ", or add --demo to reach a demo"}.`;
  }
  const notRunning = () => new TandemError("not_running", whyNoAnswer());

  /** Sends `body` as JSON, or as it is if it is a stream. */
  async function request(
    method: Method,
    path: string,
    body?: unknown,
    signal?: AbortSignal,
    headers = {},
  ): Promise<Response> {
    const daemon = find();
    if (!daemon) throw notRunning();
    const isStream = body instanceof ReadableStream;
    const response = await fetch(daemon.url + path, {
      method,
      signal,
      headers: {
        ...headers,
        authorization: `Bearer ${daemon.token}`,
        ...(!isStream && { "content-type": "application/json" }),
      },
      body: isStream ? body : JSON.stringify(body),
      duplex: "half",
      // To follow a redirect, fetch would keep a copy of the whole body.
      redirect: "error",
    }).catch(() => Promise.reject(notRunning()));
    if (response.ok) return response;
    const { error, code } = (await response.json().catch(() => ({}))) as { error?: string; code?: string };
    throw isErrorCode(code) && error ? new TandemError(code, error) : notRunning();
  }

  return {
    request,
    isRunning: () => findDaemon(config) !== undefined,
    call: async <Answer>(method: Method, path: string, body?: unknown, signal?: AbortSignal) =>
      (await (await request(method, path, body, signal)).json().catch(() => Promise.reject(notRunning()))) as Answer,
  };
}

/** A URL path whose interpolated parts stay single segments. */
export function path(fixed: TemplateStringsArray, ...parts: (string | number)[]): string {
  if (parts.includes(""))
    throw new TandemError("invalid_request", "A name or an id is empty. Check the command's arguments.");
  return String.raw(fixed, ...parts.map(encodeURIComponent));
}
