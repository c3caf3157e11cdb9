import { randomUUID } from "node:crypto";
import { routeChannel } from "../agents/routing.ts";
import type { Enqueuer } from "../conversations/enqueue.ts";
import { addEvent } from "../conversations/message-store.ts";
import { findBySource, loadInbound, openRunsOf, reasonOf, textOf, turnLane } from "../conversations/rows.ts";
import { hasCode, messageOf, TandemError } from "../core/errors.ts";
import type { CheckRequest, CheckResult } from "../core/job.ts";
import { waitUntil } from "../core/ports/bus.ts";
import { type Row, type Tx, transact } from "../db/database.ts";
import { type Basics, defineLane, type Work, workerOf } from "../queue/lanes.ts";
import { type JobRun, messageOfRun, senderOf } from "./job-message.ts";
import { describeJobRow, findJobRow, type Job, notDelivered, selectJobs } from "./job-rows.ts";

const NOTHING_NEW = "nothing new";
/** Long enough for a check that has to wait for another. */
const CHECK_WAIT_MS = 150_000;

/** Holds the runs of one job whose `when` has yet to say whether there is anything to do. */
export const checkLane = defineLane<JobRun>("check");

/** A run whose answer reaches nobody has failed. One that failed before that keeps its first cause. */
const afterFailedDelivery = (status: string, channel: string, why: string) =>
  status === "ok" ? `error: ${notDelivered(channel, why)}` : status;

export interface RunsDeps extends Basics<"db" | "lanes" | "bus"> {
  enqueue: Enqueuer["enqueue"];
  runCheck(request: CheckRequest): Promise<CheckResult>;
}

/** Makes messages of a job's runs, and notes how each has ended. `onReport` has the job's note say so too. */
export function createRuns(
  { db, lanes, bus, enqueue, runCheck }: RunsDeps,
  onReport: (tx: Tx, noteId: string) => Promise<void>,
) {
  const checksOf = (noteId: string, from = db) =>
    from.selectFrom("work").select("id").where("lane", "=", checkLane(noteId));

  const jobThatLastRan = (tx: Tx, messageId: string) =>
    selectJobs(tx).where("last_message_id", "=", messageId).executeTakeFirst();

  async function report(tx: Tx, noteId: string, changes: Partial<Row<"jobs">>): Promise<void> {
    await tx.updateTable("jobs").set(changes).where("note_id", "=", noteId).execute();
    await onReport(tx, noteId);
  }

  const reportUnsent = (tx: Tx, noteId: string, last_status: string) =>
    report(tx, noteId, { last_run_at: new Date().toISOString(), last_status, last_message_id: null });

  /** Finds a queued run with the same text, so that runs do not pile up. */
  async function waitingRun(tx: Tx, job: Job): Promise<string | undefined> {
    const open = await openRunsOf(tx, senderOf(job));
    return open.find((one) => one.state !== "running" && (job.when || textOf(one) === job.message))?.id;
  }

  async function send(tx: Tx, job: Job, run: JobRun): Promise<string | undefined> {
    try {
      const last_message_id = (await enqueue(tx, await messageOfRun(tx, job, run)))?.id;
      if (last_message_id)
        await report(tx, job.noteId, { last_run_at: new Date().toISOString(), last_status: "queued", last_message_id });
      return last_message_id;
    } catch (error) {
      if (!hasCode(error, "unknown_channel")) throw error;
      return void (await reportUnsent(tx, job.noteId, `error: ${messageOf(error)}`));
    }
  }

  /** Gives the id of the run's message, unless a check has to come first. */
  async function start(tx: Tx, job: Job, run: JobRun, { isAskedFor = false } = {}): Promise<string | undefined> {
    const waiting = await waitingRun(tx, job);
    if (waiting || !job.when) return waiting ?? send(tx, job, run);
    if (isAskedFor || !(await checksOf(job.noteId, tx).executeTakeFirst()))
      await lanes.add(tx, checkLane(job.noteId), run, { key: run.key });
    return undefined;
  }

  async function resultOf({ channel, audience, threadId, when }: Job): Promise<CheckResult> {
    if (!when) return { is: "news", output: "" };
    const agent = (await routeChannel(db, channel))?.agent;
    if (agent) return runCheck({ agent, audience, threadId, command: when });
    return { is: "fault", detail: `No agent answers ${channel}, so there is no sandbox for "when".` };
  }

  async function endCheck(tx: Tx, work: Work<JobRun>, status?: string): Promise<void> {
    await lanes.finish(tx, work);
    if (status) await reportUnsent(tx, work.owner, status);
    tx.afterCommit(() => bus.publish("checked", work.owner, null));
  }

  const checkWorker = workerOf(checkLane, {
    concurrency: 2,
    maxAttempts: 3,
    giveUp: (tx, work, cause) => endCheck(tx, work, `error: ${cause}`),
    async run(work) {
      const row = await findJobRow(db, work.owner);
      const job = row && describeJobRow(row);
      // A command may note what it has seen, so it runs only if its output can be sent.
      const result = job && !(await transact(db, (tx) => waitingRun(tx, job))) && (await resultOf(job));
      await transact(db, async (tx) => {
        if (!result) return endCheck(tx, work);
        if (result.is === "fault") return endCheck(tx, work, `error: ${result.detail}`);
        // An earlier attempt may have noted a change as seen, and its output is lost.
        const wasInterrupted = work.attempt > 1;
        if (result.is === "nothing" && !wasInterrupted) return endCheck(tx, work, NOTHING_NEW);
        await endCheck(tx, work);
        await send(tx, job, { ...work.payload, output: result.is === "news" ? result.output : "", wasInterrupted });
      });
    },
  });

  async function recordUndelivered(tx: Tx, messageId: string, channel: string, why: string): Promise<void> {
    const row = await jobThatLastRan(tx, messageId);
    if (!row?.last_status) return;
    const last_status = afterFailedDelivery(row.last_status, channel, why);
    if (last_status !== row.last_status) await report(tx, row.note_id, { last_status });
  }

  return {
    start,
    checkWorker,
    recordUndelivered,

    /** Runs a job now, beside its schedule. Gives the id of its message, if it has come to one. */
    async runNow({ id, noteId, awaitsOwner, when }: Job): Promise<string | undefined> {
      if (awaitsOwner) {
        throw new TandemError(
          "conflict",
          `The job "${id}" came with an import, and does not run until you approve it: \`tandem job approve ${id}\`.`,
        );
      }
      const key = randomUUID();
      const messageId = await transact(db, async (tx) => {
        const row = await findJobRow(tx, noteId);
        return row && start(tx, describeJobRow(row), { key }, { isAskedFor: true });
      });
      if (messageId || !when) return messageId;
      const hasEnded = async () => !(await checksOf(noteId).where("key", "=", key).executeTakeFirst());
      if (!(await waitUntil(bus, { topic: "checked", key: noteId, timeoutMs: CHECK_WAIT_MS, everyMs: 5000 }, hasEnded)))
        throw new TandemError(
          "limit_reached",
          `The command of "${id}" still waits for others. \`tandem job list\` will show how it went.`,
        );
      return (await findBySource(db, { source: "job", source_id: key }))?.id;
    },

    /** A run has ended, which lets the next one begin. */
    async recordResult(tx: Tx, messageId: string, status: string): Promise<void> {
      for (const next of await openRunsOf(tx, (await loadInbound(tx, messageId)).sender))
        if (reasonOf(next)?.code === "behind-run") await lanes.makeDue(tx, turnLane(next.thread_id));
      const row = await jobThatLastRan(tx, messageId);
      if (!row) return;
      const { deliverTo, channel } = describeJobRow(row);
      if (!deliverTo || (await routeChannel(tx, deliverTo))) return report(tx, row.note_id, { last_status: status });
      const error = `That channel has been removed, so answers stay in ${channel}. Choose another for this schedule.`;
      await addEvent(tx, messageId, { kind: "delivery", target: deliverTo, of: messageId, error });
      await report(tx, row.note_id, { last_status: afterFailedDelivery(status, deliverTo, error) });
    },
  };
}
