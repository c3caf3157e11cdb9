import { routeChannel } from "../agents/routing.ts";
import type { Accept } from "../conversations/accept.ts";
import type { Inboxed } from "../conversations/chats.ts";
import { findBySource } from "../conversations/rows.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { MAX_FILES } from "../core/message.ts";
import type { OutsideEvent } from "../core/ports/channel.ts";
import { withUntrustedData } from "../core/untrusted.ts";
import type { Db } from "../db/database.ts";
import { transactIn } from "../db/scoped-writes.ts";
import type { Work } from "../queue/lanes.ts";
import { noteDelivery } from "./deliveries.ts";
import { CHANNEL_SCOPE, sourceOf } from "./state.ts";

/** Makes a message of the owner's from an event. No person has written it, so it is never a command or a verdict. */
export async function takeEvent(
  { db, accept }: { db: Db; accept: Accept },
  channel: string,
  work: Work<Inboxed>,
  { sourceId, summary, prompt, data, files: attached = [], ...event }: OutsideEvent,
): Promise<void> {
  const [source, at] = [sourceOf(channel), new Date(work.payload.at ?? Date.now()).toISOString()];
  const outcome = (await findBySource(db, { source, source_id: sourceId })) ? "repeat" : "taken";
  await transactIn(db, CHANNEL_SCOPE, (tx) =>
    noteDelivery(tx, channel, { at, summary, outcome, sourceId, workId: work.id }),
  );

  const { text, files } = withUntrustedData(prompt, data);
  const deliverTo = event.deliverTo && (await routeChannel(db, event.deliverTo)) ? event.deliverTo : undefined;
  await accept({
    ...{ channel, source, sourceId, text },
    author: "automation",
    sender: `event:${channel}`,
    audience: FIRST_OWNER,
    person: FIRST_OWNER,
    title: summary,
    files: [...files, ...attached].slice(0, MAX_FILES),
    answerChannel: deliverTo,
    cause: { hops: 0, noticeChannel: deliverTo },
    extra: { ts: at },
  });
}
