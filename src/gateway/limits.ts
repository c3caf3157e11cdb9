import type { IncomingMessage } from "node:http";
import { Refusal } from "./refusal.ts";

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
