import { isErrorCode, messageOf, TandemError } from "../core/errors.ts";
import type { Config } from "../daemon/config.ts";
import { findDaemon, findWorker } from "../daemon/daemon-file.ts";
import { UsageError } from "./exit-codes.ts";

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export type Client = ReturnType<typeof createClient>;

interface Daemon {
  /** Asked at each call, so a command can outlast a restart. */
  find(): { url: string; token: string } | undefined;
  whyNoAnswer(cause?: string): string;
}

/** Calls this machine's daemon, with its own token unless given another. */
export function localClient(config: Config, token?: string): Client {
  return createClient({
    find() {
      const daemon = findDaemon(config);
      return daemon && { url: daemon.url, token: token ?? daemon.token };
    },
    whyNoAnswer: () =>
      findWorker(config)
        ? `A worker is running on ${config.dataDir}, and it takes no commands. Run this beside a \`tandem serve\` node.`
        : `Tandem is not running on ${config.dataDir}. Start it with \`tandem${config.demo ? " --demo" : ""}\`${config.demo ? "" : ", or add --demo to reach a demo"}.`,
  });
}

/** Calls the daemon at `url`. */
export function remoteClient(url: string, token: string | (() => string)): Client {
  return createClient({
    find: () => ({ url, token: typeof token === "string" ? token : token() }),
    whyNoAnswer: (cause) =>
      `Tandem does not answer at ${url}${cause ? ` (${cause})` : ""}. Start it, or check the address.`,
  });
}

function createClient({ find, whyNoAnswer }: Daemon) {
  const notRunning = (cause?: string) => new TandemError("not_running", whyNoAnswer(cause));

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
    }).catch((error) => Promise.reject(notRunning(messageOf(error.cause ?? error) || error.cause?.code)));
    if (response.ok) return response;
    const { error, code } = ((await response.json().catch(() => null)) ?? {}) as { error?: string; code?: string };
    throw isErrorCode(code) && error ? new TandemError(code, error) : notRunning(`status ${response.status}`);
  }

  return {
    request,
    /** Undefined while this machine's daemon is stopped. */
    url: () => find()?.url,
    async call<Answer>(method: Method, path: string, body?: unknown, signal?: AbortSignal): Promise<Answer> {
      const response = await request(method, path, body, signal);
      return (await response.json().catch(() => Promise.reject(notRunning("what came is not its answer")))) as Answer;
    },
  };
}

/** A URL path whose interpolated parts stay single segments. */
export function path(fixed: TemplateStringsArray, ...parts: (string | number)[]): string {
  if (parts.includes("")) throw new UsageError("A name or an id is empty. Check the command's arguments.");
  return String.raw(fixed, ...parts.map(encodeURIComponent));
}
