import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";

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
