const HEARTBEAT_MS = 20_000;
/** A reader that falls this far behind is cut off. It reconnects, and catches up from the stored messages. */
const MAX_BACKLOG_BYTES = 8 * 1024 * 1024;

/** Server-sent events from whatever `subscribe` passes to `send`, until the reader goes or `end` is called. */
export function eventStream(
  subscribe: (send: (event: string, data: unknown, id?: number) => void, end: () => void) => () => void,
): Response {
  const open = new DisposableStack();
  const stream = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        const end = () => {
          if (open.disposed) return;
          open.dispose();
          controller.close();
        };
        const write = (frame: string) => {
          if (open.disposed) return;
          if ((controller.desiredSize ?? 0) > 0) return controller.enqueue(Buffer.from(frame));
          open.dispose();
          // Closing would keep the backlog for as long as the reader stays stuck.
          controller.error(new Error("The reader of an event stream is too far behind."));
        };
        const send = (event: string, data: unknown, id?: number) =>
          write(`event: ${event}\ndata: ${JSON.stringify(data)}\n${id === undefined ? "" : `id: ${id}\n`}\n`);
        open.defer(subscribe(send, end));
        open.use(setInterval(write, HEARTBEAT_MS, ": heartbeat\n\n").unref());
        write(": connected\n\n");
      },
      cancel: () => open.dispose(),
    },
    new ByteLengthQueuingStrategy({ highWaterMark: MAX_BACKLOG_BYTES }),
  );
  return new Response(stream, { headers: { "content-type": "text/event-stream" } });
}
