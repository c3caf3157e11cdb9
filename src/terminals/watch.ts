import { addAbortListener } from "node:events";
import { PassThrough } from "node:stream";
import { channelsAnsweredBy } from "../agents/routing.ts";
import { type Inbound, selectInbound, textOf } from "../conversations/rows.ts";
import { includes } from "../core/audience.ts";
import type { Topics } from "../core/ports/bus.ts";
import { within } from "../db/audience.ts";
import type { Basics } from "../queue/lanes.ts";
import { createRenderer } from "./render.ts";
import type { Terminal } from "./terminal.ts";

/** A turn does not wait for those who watch it. */
const MAX_UNSHOWN_EVENTS = 10_000;

/** Shows what an agent's running turns have done so far, and then all that its turns do, until the terminal ends. */
export function createWatcher({ db, bus }: Basics<"db" | "bus">) {
  async function soFar({ id, thread_id, audience }: Inbound): Promise<Topics["turn"][]> {
    const rows = await db
      .selectFrom("events")
      .select("event_json")
      .where("message_id", "=", id)
      .orderBy("seq")
      .execute();
    return rows.map(({ event_json }) => ({ ...JSON.parse(event_json), messageId: id, threadId: thread_id, audience }));
  }

  return async function watch(terminal: Terminal): Promise<void> {
    const { agent, threadId, audiences, signal } = terminal;
    const renderer = createRenderer();
    const print = (text: string) => terminal.print(Buffer.from(text));
    const channels = await channelsAnsweredBy(db, agent);

    const running = await selectInbound(db)
      .where("answer_channel", "in", channels)
      .where(within(audiences))
      .where((row) => row.and({ state: "running", thread_id: threadId }))
      .orderBy("seq")
      .execute();
    const past = (await Promise.all(running.map(soFar))).flat();

    const events = new PassThrough({ objectMode: true, highWaterMark: MAX_UNSHOWN_EVENTS });
    using subscriptions = new DisposableStack();
    const take = (event: Topics["turn"]) => {
      if (signal.aborted || !includes(audiences, event.audience) || (threadId && event.threadId !== threadId)) return;
      if (!events.write(event)) terminal.end("The turn went faster than it could be shown. Watch again.");
    };
    past.forEach(take);
    for (const channel of channels) subscriptions.defer(bus.subscribe("turn", channel, take));
    subscriptions.use(addAbortListener(signal, () => events.end()));

    terminal.open();
    if (running.length === 0) await print(renderer.remark("No turn is running. The next one will show here."));
    for await (const event of events as AsyncIterable<Topics["turn"]>) {
      if (renderer.isNewSubject(event)) {
        const inbound = await selectInbound(db)
          .where("id", "=", event.messageId)
          .where(within(audiences))
          .executeTakeFirst();
        await print(renderer.heading(event.messageId, inbound && { sender: inbound.sender, text: textOf(inbound) }));
      }
      await print(renderer.render(event));
    }
  };
}
