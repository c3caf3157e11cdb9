import { routeChannel } from "../agents/routing.ts";
import type { Enqueuer } from "../conversations/enqueue.ts";
import type { Fire } from "./jobs.ts";

/** Turns a job's run into an inbound message. It is answered in its `deliverTo` channel, or in the chat where it was made. */
export function fireInto(enqueue: Enqueuer["enqueue"]): Fire {
  return async (tx, job, { key, dueAt }) => {
    const { channel, threadId, subject, originId, hops } = job;
    const deliverTo = job.deliverTo && (await routeChannel(tx, job.deliverTo)) ? job.deliverTo : undefined;
    const madeIn = threadId && (await routeChannel(tx, channel))?.answerChannel;
    const inbound = await enqueue(tx, {
      channel,
      threadId,
      subject,
      source: "job",
      sourceId: key,
      author: "schedule",
      text: job.message,
      sender: `runner:${job.id}`,
      answerChannel: deliverTo,
      cause: { originId, hops, noticeChannel: deliverTo ?? madeIn },
      extra: { job: job.id, ...(dueAt && { late: "true", due_at: dueAt }) },
    });
    return inbound?.id;
  };
}
