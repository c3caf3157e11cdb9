import { addAbortListener } from "node:events";
import { PassThrough } from "node:stream";
import type { ChannelHost, Inbox } from "../../core/ports/channel.ts";
import { catchUp, historyReader } from "../common/catch-up.ts";
import { asBadToken, fail, type SlackApi } from "./api.ts";
import { arrivalIn, type Item } from "./events.ts";
import { createHistory } from "./history.ts";

const HELLO_MS = 30_000;

type Envelope = { body: unknown; ack(): Promise<void> };

/** Keeps one socket until it closes. */
export async function listen(api: SlackApi, host: ChannelHost, inbox: Inbox<Item>, signal: AbortSignal): Promise<void> {
  const socket = api.openSocket(signal);
  const live = new PassThrough({ objectMode: true });
  socket.on("slack_event", (envelope: Envelope) => live.writable && live.write(envelope));
  socket.on("disconnected", () => live.end());
  const close = () => socket.disconnect();
  await using _closing = { [Symbol.asyncDispose]: close };
  using _aborting = addAbortListener(signal, close);
  const impatience = setTimeout(close, HELLO_MS);
  await socket
    .start()
    .finally(() => clearTimeout(impatience))
    .catch(fail)
    .catch(asBadToken);

  const history = createHistory(api, host, inbox);
  const { keepLive, keepMissed } = await catchUp(history.recent, inbox, host, signal);
  const closed = new AbortController();
  const searching = history
    .searchOldThreads(historyReader(closed.signal), keepMissed)
    .catch((error) => closed.signal.aborted || live.destroy(error));
  try {
    for await (const { body, ack } of live as AsyncIterable<Envelope>) {
      const arrival = arrivalIn(body);
      if (arrival) await keepLive(arrival);
      // If the socket has closed meanwhile, Slack sends it again, and it is then a repeat.
      await ack().catch(() => {});
    }
  } finally {
    closed.abort();
    await searching;
  }
}
