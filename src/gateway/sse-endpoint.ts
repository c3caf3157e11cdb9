const END_OF_EVENT = /\r\n\r\n|\n\n|\r\r/;

/** A longer first event is no URL. */
const MAX_FIRST_EVENT = 16 * 1024;

/** An event stream in which the data of the first event is replaced, if that is an `endpoint`. The rest is untouched. */
export async function* withOwnEndpoint(chunks: AsyncIterable<Buffer>, replace: (endpoint: string) => string) {
  /** Undefined once the first event has passed. Latin-1 maps bytes to characters one to one. */
  let held: string | undefined = "";
  for await (const chunk of chunks) {
    if (held === undefined) {
      yield chunk;
      continue;
    }
    held += chunk.toString("latin1");
    let [passed, isPast] = ["", false];
    for (let end = END_OF_EVENT.exec(held); end && !isPast; end = END_OF_EVENT.exec(held)) {
      const event = held.slice(0, end.index + end[0].length);
      held = held.slice(event.length);
      // What has no data, such as a comment that keeps the connection open, is no event.
      const data = /^data: ?(.*)$/m.exec(event)?.[1];
      isPast = data !== undefined;
      const isEndpoint = data !== undefined && /^event: ?endpoint$/m.test(event);
      passed += isEndpoint ? `event: endpoint\ndata: ${replace(data)}\n\n` : event;
    }
    if (isPast || held.length > MAX_FIRST_EVENT) [passed, held] = [passed + held, undefined];
    yield Buffer.from(passed, "latin1");
  }
  if (held) yield Buffer.from(held, "latin1");
}
