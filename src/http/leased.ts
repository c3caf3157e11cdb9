import { addAbortListener } from "node:events";
import type { Lease } from "../core/ports/revocation.ts";

type Bytes = ReadableStream<Uint8Array>;

/**
 * Serves a request for only as long as its lease lasts. When that ends, an upload fails, the request's signal aborts,
 * an event stream closes and a download breaks off, so no route has to look after this itself.
 */
export async function serveLeased(
  request: Request,
  lease: Lease,
  serve: (request: Request) => Promise<Response>,
): Promise<Response> {
  using open = new DisposableStack();
  open.use(lease);
  const { url, method, headers, body } = request;
  const signal = AbortSignal.any([request.signal, lease.signal]);
  const upload = body && failingWith(lease.signal, body);
  const response = await serve(new Request(url, { method, headers, signal, body: upload, duplex: "half" }));

  // A long poll may have waited past a revocation. A DELETE may itself be one, of its own sign-in.
  if (method !== "DELETE") {
    await lease.check();
    if (lease.revoked.aborted) {
      await response.body?.cancel();
      throw lease.revoked.reason;
    }
  }
  const isJson = response.headers.get("content-type")?.startsWith("application/json");
  const isWhole = !response.body || (isJson && !response.headers.has("content-disposition"));
  if (isWhole || method === "HEAD" || request.signal.aborted) return response;
  const isEventStream = response.headers.get("content-type")?.startsWith("text/event-stream") === true;
  const held = open.move();
  held.use(addAbortListener(request.signal, () => held.dispose()));
  return new Response(endingWith(lease, response.body, { isEventStream, held }), response);
}

/** The source is never cancelled, since that would close the connection before the refusal is sent. */
function failingWith(signal: AbortSignal, source: Bytes): Bytes {
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  return new ReadableStream<Uint8Array>(
    {
      start: (controller) => void addAbortListener(signal, () => controller.error(signal.reason)),
      async pull(controller) {
        reader ??= source.getReader();
        const { done, value } = await reader.read();
        if (done) controller.close();
        else controller.enqueue(value);
      },
    },
    { highWaterMark: 0 },
  );
}

/** An event stream may end anywhere. Any other body must not look whole when it is not. */
function endingWith(
  lease: Lease,
  source: Bytes,
  { isEventStream, held }: { isEventStream: boolean; held: DisposableStack },
): Bytes {
  const reader = source.getReader();
  held.defer(() => void reader.cancel().catch(() => {}));
  return new ReadableStream<Uint8Array>(
    {
      start(controller) {
        const cutOff = () => {
          held.dispose();
          if (isEventStream) controller.close();
          else controller.error(lease.signal.reason);
        };
        held.use(addAbortListener(lease.signal, cutOff));
      },
      async pull(controller) {
        const { done, value } = await reader.read().catch((error) => {
          held.dispose();
          throw error;
        });
        // So that nothing which happens after a revocation is told, even before the next round.
        if (isEventStream && !done) await lease.check();
        if (held.disposed) return;
        if (!done) return controller.enqueue(value);
        held.dispose();
        controller.close();
      },
      cancel: () => held.dispose(),
    },
    { highWaterMark: 0 },
  );
}
