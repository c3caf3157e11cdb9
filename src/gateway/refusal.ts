import { type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";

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
  return error instanceof Error && "code" in error ? String(error.code) : "no answer";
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
