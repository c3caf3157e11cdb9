import { routeChannel } from "../agents/routing.ts";
import type { Incoming } from "../conversations/enqueue.ts";
import { isGroup } from "../core/audience.ts";
import type { JobSpec } from "../core/job.ts";
import { withUntrustedData } from "../core/untrusted.ts";
import type { Db } from "../db/database.ts";

/** One run of a job. */
export type JobRun = {
  /** A repeated key is the same run. */
  key: string;
  /** When it should have run. Set only if it is late. */
  dueAt?: string;
  /** What its `when` printed. */
  output?: string;
  /** Whether its `when` was cut short and has run again. */
  wasInterrupted?: boolean;
};

const INTERRUPTED =
  "This schedule's check was interrupted and has run again. The first run may have marked a change as seen without reporting it, so look for yourself.";

export const senderOf = ({ id }: JobSpec) => `runner:${id}`;

/** A run's inbound message. It is answered in its `deliverTo` channel, or in the chat where the job was made. */
export async function messageOfRun(
  db: Db,
  job: JobSpec & { audience: string },
  { key, dueAt, output = "", wasInterrupted }: JobRun,
): Promise<Incoming> {
  const { channel, audience, threadId, subject, originId, hops } = job;
  const deliverTo = job.deliverTo && (await routeChannel(db, job.deliverTo)) ? job.deliverTo : undefined;
  const madeIn = threadId && (await routeChannel(db, channel))?.answerChannel;
  return {
    channel,
    audience,
    person: (isGroup(audience) && job.person) || audience,
    threadId,
    subject,
    source: "job",
    sourceId: key,
    author: "schedule",
    ...withUntrustedData(wasInterrupted ? `${job.message}\n\n${INTERRUPTED}` : job.message, output),
    sender: senderOf(job),
    answerChannel: deliverTo,
    cause: { originId, hops, noticeChannel: deliverTo ?? madeIn },
    extra: { job: job.id, ...(dueAt && { late: "true", due_at: dueAt }) },
  };
}
