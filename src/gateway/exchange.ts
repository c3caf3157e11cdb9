import { once } from "node:events";
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { proxyFaultIn } from "../network/proxy-settings.ts";

/** The Messages API's name for each status that the gateway gives. */
const ERROR_TYPES = {
  400: "invalid_request_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  407: "authentication_error",
  409: "permission_error",
  413: "request_too_large",
  415: "invalid_request_error",
  500: "api_error",
  502: "api_error",
  503: "api_error",
} as const;

const MB = 2 ** 20;

/** What one sandbox may have open at a time. */
export const LIMITS = {
  connections: 512,
  /** Requests and tunnels through the proxy. They are counted apart, so that downloads never starve the model. */
  proxied: 256,
  /** Calls to the model and to tools. */
  calls: 64,
  /** One body, as the Messages API has it. */
  bodyBytes: 32 * MB,
  /** The bodies of all open calls. */
  heldBytes: 96 * MB,
};

/** About what Node spends on a Buffer besides its bytes, so that a body sent byte by byte costs what it takes. */
const CHUNK_OVERHEAD = 256;

/** One request from the sandbox, and the means to answer it. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** Aborts when the caller hangs up or the gateway closes. */
  signal: AbortSignal;
  /** Reads the request's body, within the sandbox's limits. */
  readBody(): Promise<Buffer<ArrayBuffer>>;
}

/** Writes to the caller, and waits while the caller is behind. */
export async function write({ response, signal }: Exchange, chunk: string | Uint8Array): Promise<void> {
  if (!response.write(chunk)) await once(response, "drain", { signal });
}

/** The gateway's own answer to a request. The agent reads the message, so it holds no secret. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly status: keyof typeof ERROR_TYPES;

  constructor(status: keyof typeof ERROR_TYPES, message: string) {
    super(message);
    this.status = status;
  }
}

/** Names a fault by its code alone, since a message may quote a URL or a header that holds a secret. */
export function codeOf(error: unknown): string {
  return proxyFaultIn(error) ?? (error instanceof Error && "code" in error ? String(error.code) : "no answer");
}

export function timedOut(): Error {
  return Object.assign(new Error("timed out"), { code: "ETIMEDOUT" });
}

/** Answers with an error in the shape of the Messages API, or cuts off an answer that has begun. */
export function refuse(response: ServerResponse, error: unknown): void {
  if (response.headersSent) return void response.destroy();
  const { status, headers, body } = render(error);
  response.writeHead(status, headers).end(body);
}

/** Answers a CONNECT request with an error, and closes its connection. */
export function refuseTunnel(socket: Duplex, error: unknown): void {
  const { status, headers, body } = render(error);
  const lines = Object.entries({ ...headers, connection: "close" }).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.join("")}\r\n${body}`, () => socket.destroy());
}

function render(error: unknown) {
  const { status, message } =
    error instanceof Refusal ? error : new Refusal(500, "Tandem's gateway failed on this request. Try again.");
  const body = JSON.stringify({ type: "error", error: { type: ERROR_TYPES[status], message } });
  const headers = {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(body),
    "x-should-retry": String(status >= 500),
    // git sends the proxy's password only once it has been asked for it.
    ...(status === 407 && { "proxy-authenticate": 'Basic realm="tandem"' }),
  };
  return { status, headers, body };
}

/** A share of a quota, given back when its `using` block ends. */
export interface Claim extends Disposable {
  /** Throws a refusal if the quota would be passed. */
  add(amount: number): void;
}

/** Makes claims on a quota of `limit`. `what` finishes the sentence "This sandbox already has …". */
export function createQuota(limit: number, what: string): (amount: number) => Claim {
  let used = 0;
  return (initial) => {
    let claimed = 0;
    const add = (amount: number) => {
      if (used + amount > limit) throw new Refusal(503, `This sandbox already has ${what}. Try again when some end.`);
      used += amount;
      claimed += amount;
    };
    add(initial);
    return {
      add,
      [Symbol.dispose]() {
        used -= claimed;
      },
    };
  };
}

/** Reads a body and charges it to `memory`. It is refused as soon as it is known to pass a limit. */
export async function readBody(request: IncomingMessage, memory: Claim): Promise<Buffer<ArrayBuffer>> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    if ((request.headers["content-encoding"] ?? "identity") !== "identity") {
      throw new Refusal(415, "The gateway takes no compressed requests. Send the body without Content-Encoding.");
    }
    checkSize(Number(request.headers["content-length"]));
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      size += chunk.length;
      checkSize(size);
      memory.add(chunk.length + CHUNK_OVERHEAD);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } finally {
    // Many clients read no answer until they have sent everything.
    request.resume();
  }
}

function checkSize(bytes: number): void {
  if (bytes > LIMITS.bodyBytes) {
    throw new Refusal(413, `The request is over ${LIMITS.bodyBytes / MB} MB. Send less at a time.`);
  }
}
