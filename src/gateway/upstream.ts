import { addAbortListener } from "node:events";
import http, { type IncomingHttpHeaders, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip, createZstdDecompress } from "node:zlib";
import { proxyFor, targetOf } from "../network/proxy-settings.ts";
import { connectThrough, type RequestOptions, requestThrough } from "../network/tunnel.ts";
import { codeOf, Refusal, timedOut } from "./exchange.ts";

const CONNECT_TIMEOUT_MS = 10_000;
const KEEP_ALIVE = { keepAlive: true, timeout: 60_000, noDelay: true };

const DECODERS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
  ["zstd", createZstdDecompress],
]);

interface UpstreamRequest {
  /** Starts a sentence about the server, as in "The model's server". */
  subject: string;
  url: string;
  method: string | undefined;
  headers: OutgoingHttpHeaders;
  body: Buffer;
  signal: AbortSignal;
  /** How long the server may say nothing. For ever when absent. */
  silenceMs?: number;
  /** Called once the whole request has left. */
  onSent?(): void;
}

export type Upstream = ReturnType<typeof createUpstream>;

/** Calls the servers that the owner chose, over connections that stay open. It follows no redirect. */
export function createUpstream() {
  const plain = new http.Agent(KEEP_ALIVE);
  const secure = new https.Agent(KEEP_ALIVE);
  const closing = new AbortController();
  let tunnelled: https.Agent | undefined;

  function open(url: URL, options: RequestOptions): http.ClientRequest {
    const target = targetOf(url);
    const proxy = proxyFor(target);
    if (!target.isSecure)
      return proxy ? requestThrough(proxy, url, options) : http.request(url, { ...options, agent: plain });
    if (proxy) tunnelled ??= tunnellingAgent(proxy, closing.signal);
    return https.request(url, { ...options, agent: proxy ? tunnelled : secure });
  }

  async function send({ url, method, headers, body, signal, silenceMs = 0, onSent }: UpstreamRequest) {
    const length = body.length > 0 && { "content-length": body.length };
    const sent = { ...headers, ...length, "accept-encoding": "identity" };
    const request = open(new URL(url), { method, signal, headers: sent });
    const { promise, resolve, reject } = Promise.withResolvers<IncomingMessage>();
    // A request that is still waiting for HTTPS_PROXY's tunnel reports nothing when it is destroyed.
    using _hangUp = addAbortListener(signal, () => reject(signal.reason));
    function giveUp(): void {
      request.destroy(timedOut());
      reject(timedOut());
    }
    using deadline = setTimeout(giveUp, CONNECT_TIMEOUT_MS);
    const connected = () => clearTimeout(deadline);
    const ready = request.protocol === "https:" ? "secureConnect" : "connect";
    request
      .setTimeout(silenceMs, giveUp)
      .once("socket", (socket) => {
        // Node takes its own listener off a socket whose write fails after the answer has come, and then throws.
        if (!request.reusedSocket) socket.on("error", () => {});
        if (socket.connecting) socket.once(ready, connected);
        else connected();
      })
      .once("finish", () => onSent?.())
      .once("response", resolve)
      .on("error", reject)
      .once("close", reject)
      .end(body);
    const answer = await promise;
    // A server that answers early may never read the rest, which would then stay in memory.
    return answer.once("close", () => request.writableFinished || request.destroy());
  }

  return {
    send: (request: UpstreamRequest) =>
      send(request).catch((error) => {
        throw new Refusal(
          502,
          `${request.subject} could not be reached (${codeOf(error)}). Check its URL, and that it is up.`,
        );
      }),
    close() {
      closing.abort();
      for (const agent of [plain, secure, tunnelled]) agent?.destroy();
    },
  };
}

function tunnellingAgent(proxy: URL, signal: AbortSignal): https.Agent {
  const agent = new https.Agent(KEEP_ALIVE);
  agent.createConnection = ({ host, port }, done) =>
    void connectThrough(proxy, { host: String(host), port: Number(port), isSecure: true }, signal).then(
      (socket) => done?.(null, socket),
      (error) => done?.(error, undefined as never),
    );
  return agent;
}

/** An answer's body as plain bytes, which can be metered and searched. Some servers compress unasked. */
export function decoded(answer: IncomingMessage): Readable {
  const encoding = answer.headers["content-encoding"]?.toLowerCase() ?? "identity";
  if (encoding === "identity") return answer;
  const decoder = DECODERS.get(encoding);
  if (!decoder)
    throw new Refusal(502, "The server's answer has an unknown Content-Encoding. Turn its compression off.");
  // A fault destroys the decoder too, so its reader hears of it.
  return pipeline(answer, decoder(), () => {});
}

/** The headers whose names match, with `edit` applied to each value. */
export function pickHeaders(
  headers: IncomingHttpHeaders,
  names: RegExp,
  edit = (value: string) => value,
): Record<string, string> {
  const picked = Object.entries(headers).filter(([name]) => names.test(name));
  return Object.fromEntries(picked.map(([name, value]) => [name, edit(String(value))]));
}
