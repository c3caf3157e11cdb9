import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { canonical, canonicalKey } from "../agents/fields.ts";
import { requireNotPlanted } from "../agents/folder-writers.ts";
import { freshMetadata } from "../agents/identity/references.ts";
import { routeChannel } from "../agents/routing.ts";

import { notesVaultOf } from "../conversations/message-store.ts";

import { type Audiences, EVERYONE, FIRST_OWNER, includes, notesFolderOf, only } from "../core/audience.ts";
import { hasCode, messageOf, TandemError } from "../core/errors.ts";
import type { JobSpec, SetBack } from "../core/job.ts";
import {
  AWAITS_OWNER,
  type Note,
  type NoteChange,
  ROUTING_KEYS,
  TAGS,
  textField,
  type Writer,
  writingFor,
} from "../core/ports/vault.ts";
import { EMBEDDED, type NoteAddress, noteKey, parseNoteKey, type Vaults } from "../core/ports/vaults.ts";
import { within } from "../db/audience.ts";
import { type Db, type Tx, transact, upsert } from "../db/database.ts";
import { readMark, saveMark } from "../db/settings.ts";
import { defineLane, type Work, workerOf } from "../queue/lanes.ts";
import { describeJobRow, findJobRow, type Job, listRuns, selectJobs, specOf } from "./job-rows.ts";
import { isEnabled, jobMetadata, readJob } from "./job-spec.ts";
import { checkLane, createRuns, type RunsDeps } from "./runs.ts";
import { isLinedUpTooLate, nextSlot, slotAfterSetBack } from "./schedule.ts";

/** A run that begins this long after its slot is marked as late. */
const LATE_MS = 60_000;
const jobLane = defineLane<JobWork>("job");
const REPORT_LANE = jobLane("reports");
const SET_BACK_LANE = jobLane("set-back");
/** How often a job that is due asks whether the clock is steady again. */
const UNSTEADY_RECHECK_MS = 1000;
const NO_ERROR = { status: null, reason: null };

type JobWork = { noteId: string; slot?: string } | { setBack: SetBack };
/** `audience` is absent from a refusal that release 0.1.0 stored. */
type JobSource = { note: Note; byOwner: boolean; audience?: string };

/** Ids are unique among all jobs. So that people cannot clash, `daily` becomes `daily-3f2a9c` for `ada-3f2a9c`. */
export function jobIdFor(audience: string, id: string): string {
  const ending = audience.slice(-7);
  return audience === FIRST_OWNER || id.endsWith(ending) ? id : id.slice(0, 57) + ending;
}

interface JobsDeps extends RunsDeps {
  vaults: Vaults;
  /** False just after the clock has jumped. No slot fires or moves meanwhile, in case it comes back. */
  isClockSteady(): boolean;
}

export type Jobs = ReturnType<typeof createJobs>;

/** Runs `#agent/job` notes. A job's lane holds its next slot, and one transaction fires it and lines up the next. */
export function createJobs(deps: JobsDeps) {
  const { db, lanes, vaults, isClockSteady } = deps;
  const runs = createRuns(deps, (tx, noteId) => lanes.add(tx, REPORT_LANE, { noteId }));
  const laneOf = (noteId: string) => jobLane(`note:${noteId}`);
  const enabledJobs = async (from: Db) =>
    (await selectJobs(from).execute()).map(describeJobRow).filter((job) => job.enabled);
  const onClockSetBack = (tx: Tx, setBack: SetBack) => lanes.add(tx, SET_BACK_LANE, { setBack });
  const forgetRefusal = (tx: Tx, noteId: string) =>
    tx.deleteFrom("refused_jobs").where("note_id", "=", noteId).execute();

  async function lineUp(tx: Tx, noteId: string, slot: Date | undefined): Promise<void> {
    const next_run_at = slot?.toISOString() ?? null;
    await tx.updateTable("jobs").set({ next_run_at }).where("note_id", "=", noteId).execute();
    if (slot) await lanes.add(tx, laneOf(noteId), { noteId, slot: slot.toISOString() }, { dueAt: slot });
  }

  async function runSlot(tx: Tx, work: Work, noteId: string, slot: string): Promise<void> {
    await lanes.finish(tx, work);
    const row = await findJobRow(tx, noteId);
    if (!row) return;
    const isLate = Date.now() - Date.parse(slot) > LATE_MS;
    const key = `${noteId}:${slot}${(await readMark(tx, "job-key-suffix")) ?? ""}`;
    await runs.start(tx, describeJobRow(row), { key, dueAt: isLate ? slot : undefined });
    await lineUp(tx, noteId, nextSlot(describeJobRow(row).schedule, new Date()));
  }

  async function lineUpAll(tx: Tx, work: Work, setBack: SetBack): Promise<void> {
    await lanes.finish(tx, work);
    // Slots that fired early by the wrong clock come again, and must not pass for repeats.
    await saveMark(tx, "job-key-suffix", `:${randomUUID()}`);
    for (const job of await enabledJobs(tx)) {
      await lanes.cancel(tx, laneOf(job.noteId));
      await lineUp(tx, job.noteId, slotAfterSetBack(job, new Date(), setBack));
    }
  }

  async function store(tx: Tx, noteId: string, spec: JobSpec, audience: string, notedRun = ""): Promise<void> {
    const rival = await selectJobs(tx).where("job_id", "=", spec.id).where("note_id", "!=", noteId).executeTakeFirst();
    if (rival)
      throw new TandemError(
        "name_taken",
        `"jobId" is ${spec.id}, which the job ${rival.note_id} already has. Choose another.`,
      );
    const old = await findJobRow(tx, noteId);
    const row = { job_id: spec.id, audience, spec_json: JSON.stringify(spec) };
    await upsert(tx, "jobs", { note_id: noteId }, row);
    const timing = (job: JobSpec) => JSON.stringify([job.schedule, job.enabled]);
    if (old && timing(describeJobRow(old)) === timing(spec)) return;
    await lanes.cancel(tx, laneOf(noteId));
    // A one-off whose time has passed still runs, late, unless it has run since. Of a vault that is added
    // again, only the note says so.
    const lastRun = Math.min(Date.parse(old?.last_run_at ?? notedRun) || 0, Date.now());
    const after = spec.schedule.at ? new Date(lastRun) : new Date();
    await lineUp(tx, noteId, spec.enabled ? nextSlot(spec.schedule, after) : undefined);
  }

  async function get(id: string, audiences: Audiences): Promise<Job> {
    const ids = audiences === EVERYONE ? [id] : [id, jobIdFor(audiences.own, id)];
    const row = await selectJobs(db).where("job_id", "in", ids).where(within(audiences)).executeTakeFirst();
    if (row) return describeJobRow(row);
    const refusal = await refusalOf(id, audiences);
    throw new TandemError(
      "not_found",
      refusal
        ? `The job "${id}" is not in service yet. ${refusal}`
        : `No job has the id "${id}". \`tandem job list\` shows those there are.`,
    );
  }

  /** Why the job with this id has been refused, such as for an agent that still waits for approval. */
  async function refusalOf(id: string, audiences: Audiences): Promise<string | undefined> {
    for (const { note_id, source_json } of await db.selectFrom("refused_jobs").selectAll().execute()) {
      const { note, byOwner, audience = FIRST_OWNER }: JobSource = JSON.parse(source_json);
      if ((textField(canonical(note.metadata), "jobId") ?? note.id) !== id || !includes(audiences, audience)) continue;
      return readJob(db, note, { vault: parseNoteKey(note_id).vault, byOwner, audience }).then(
        () => undefined,
        messageOf,
      );
    }
    return undefined;
  }

  /** Puts a job into service. If what refuses it lies outside its note, that is kept for another try. */
  async function admit(tx: Tx, noteId: string, source: JobSource): Promise<unknown> {
    await forgetRefusal(tx, noteId);
    const { note, byOwner, audience = FIRST_OWNER } = source;
    try {
      const spec = await readJob(tx, note, { vault: parseNoteKey(noteId).vault, byOwner, audience });
      await store(tx, noteId, spec, audience, textField(note.metadata, "lastRunAt"));
      return undefined;
    } catch (error) {
      if (hasCode(error, "invalid_schedule")) return error;
      if (!hasCode(error, "unknown_channel", "forbidden", "name_taken")) throw error;
      await tx
        .insertInto("refused_jobs")
        .values({ note_id: noteId, source_json: JSON.stringify(source) })
        .execute();
      return error;
    }
  }

  /** An agent or a channel may have come, or an id may have come free. */
  async function retryRefused(): Promise<void> {
    for (const { note_id } of await db.selectFrom("refused_jobs").select("note_id").orderBy("note_id").execute()) {
      const isAdmitted = await transact(db, async (tx) => {
        const row = await tx.selectFrom("refused_jobs").selectAll().where("note_id", "=", note_id).executeTakeFirst();
        return row && !(await admit(tx, note_id, JSON.parse(row.source_json)));
      });
      if (isAdmitted) await vaults.remark(note_id, NO_ERROR);
    }
  }

  async function sync({ note, foreign, ...change }: NoteChange, vault: string): Promise<void> {
    const id = noteKey(vault, change.id);
    const known = (table: "jobs" | "refused_jobs") => db.selectFrom(table).select("note_id").where("note_id", "=", id);
    const wasKnown = await known("jobs").union(known("refused_jobs")).executeTakeFirst();
    if (note?.tags.includes(TAGS.job)) {
      await requireNotPlanted(db, vault, note, change.writer);
      const byOwner = isOwnersJob(note, foreign);
      // Only the owner confirms an imported job, so a mark that someone else has removed is put back.
      const isMarkLost = vault === EMBEDDED && foreign.metadata.includes(AWAITS_OWNER) && !note.metadata[AWAITS_OWNER];
      const mark = isMarkLost ? { [AWAITS_OWNER]: "true" } : undefined;
      if (mark) await vaults.remark(id, mark);
      const refusal = await transact(db, async (tx) => {
        const metadata = { ...(await freshMetadata(tx, id, note.metadata)), ...mark };
        // A remote vault knows no audiences, so a job there keeps the one that it has.
        const audience = change.audience ?? (await findJobRow(tx, id))?.audience;
        return admit(tx, id, { note: { ...note, metadata }, byOwner, audience });
      });
      if (refusal) throw refusal;
      if (note.metadata.status === "error") await vaults.remark(id, NO_ERROR);
    } else if (wasKnown) {
      await transact(db, async (tx) => {
        await lanes.cancel(tx, laneOf(id));
        await lanes.cancel(tx, checkLane(id));
        await tx.deleteFrom("jobs").where("note_id", "=", id).execute();
        await forgetRefusal(tx, id);
      });
    }
    if (wasKnown) await retryRefused();
  }

  async function removeNote({ vault, id }: NoteAddress): Promise<void> {
    await vaults.get(vault).remove(id);
    await vaults.caughtUp(vault);
  }

  /** The pause is in memory, so that no time is stored that a wrong clock has given. */
  async function onceSteady(work: Work, dueAt: Date, step: (tx: Tx) => Promise<void>): Promise<void> {
    if (!isClockSteady()) await sleep(UNSTEADY_RECHECK_MS);
    await transact(db, (tx) => (isClockSteady() && dueAt <= new Date() ? step(tx) : lanes.defer(tx, work, dueAt)));
  }

  const worker = workerOf(jobLane, {
    concurrency: 4,
    maxAttempts: 5,
    giveUp: lanes.setAside,
    async run(work) {
      const { payload } = work;
      if ("setBack" in payload) return onceSteady(work, new Date(0), (tx) => lineUpAll(tx, work, payload.setBack));
      const { noteId, slot } = payload;
      if (slot) return onceSteady(work, new Date(slot), (tx) => runSlot(tx, work, noteId, slot));
      const row = await findJobRow(db, noteId);
      if (row) await vaults.remark(noteId, { lastRunAt: row.last_run_at, lastStatus: row.last_status });
      await transact(db, (tx) => lanes.finish(tx, work));
    },
  });

  return {
    get,
    sync,
    retryRefused,
    workers: [worker, runs.checkWorker],
    runNow: runs.runNow,
    runsOf: (job: Job, limit: number) => listRuns(db, job, limit),
    recordResult: runs.recordResult,
    recordUndelivered: runs.recordUndelivered,
    onClockSetBack,
    list: async (audiences: Audiences) =>
      (await selectJobs(db).where(within(audiences)).orderBy("job_id").execute()).map(describeJobRow),

    /** Brings back the jobs that were lined up by a clock that was ahead, where no record of that clock is left. */
    async resume(): Promise<void> {
      if ((await enabledJobs(db)).some((job) => isLinedUpTooLate(job, new Date())))
        await transact(db, (tx) => onClockSetBack(tx, { byMs: Number.MAX_SAFE_INTEGER, isBehind: true }));
    },

    /** Writes a job's note, or rewrites the one with this id. An invalid job is refused before anything is written. */
    async save(draft: Omit<JobSpec, "createdAt"> & { audience: string }, writer: Writer): Promise<Job> {
      const { message: content, audience } = draft;
      const job = {
        ...draft,
        id:
          (
            await selectJobs(db)
              .where((row) => row.and({ job_id: draft.id, audience }))
              .executeTakeFirst()
          )?.job_id ?? jobIdFor(audience, draft.id),
      };
      const old = await selectJobs(db).where("job_id", "=", job.id).executeTakeFirst();
      if (old && old.audience !== audience)
        throw new TandemError("name_taken", `"id" is ${job.id}, which is taken. Choose another.`);
      const createdAt = old ? describeJobRow(old).createdAt : new Date().toISOString();
      const agent = (await routeChannel(db, job.channel))?.agent?.name ?? job.channel;
      const vault = await notesVaultOf(db, job);
      const metadata = jobMetadata({ ...job, createdAt }, agent);
      const { schedule, enabled } = await readJob(
        db,
        { id: job.id, content, metadata, createdAt },
        { vault, audience, byOwner: writer.kind === "owner" },
      );
      if (enabled && !nextSlot(schedule, new Date(Date.now() - LATE_MS))) {
        throw new TandemError("invalid_schedule", `"at" is ${schedule.at}, which has passed. Give a time to come.`);
      }
      const place = old && parseNoteKey(old.note_id);
      // A job's note follows its channel into another vault. Its id must be free before it can be taken again.
      if (place && place.vault !== vault) await removeNote(place);
      const ref =
        place?.vault === vault ? place.id : `${notesFolderOf(audience)}Channels/${job.channel}/jobs/${job.id}`;
      await vaults
        .get(vault)
        .update(
          ref,
          { content, metadata, tags: { add: [TAGS.job] }, if_missing: "create", force: true },
          writingFor(audience, writer),
        );
      await vaults.caughtUp(vault);
      return get(job.id, only(audience));
    },

    /** It stops at once, and its note says so as soon as its vault can be written. */
    async pause(job: Job): Promise<void> {
      await transact(db, (tx) => store(tx, job.noteId, { ...specOf(job), enabled: false }, job.audience));
      await vaults.remark(job.noteId, { enabled: "false" });
    },

    remove: ({ noteId }: Job) => removeNote(parseNoteKey(noteId)),
  };
}

/** Whether all that matters in a job's note is the owner's. Of one that runs a command, anyone else can only switch it off. */
function isOwnersJob({ metadata }: Note, foreign: NoteChange["foreign"]): boolean {
  const timing = canonical(metadata).when && isEnabled(metadata) ? ["enabled", "cron", "at", "tz"] : [];
  const guarded = ["deliverTo", "when", ...ROUTING_KEYS, ...timing];
  return !foreign.content && !foreign.metadata.some((key) => guarded.includes(canonicalKey(key)));
}
