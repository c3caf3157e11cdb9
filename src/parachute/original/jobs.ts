import { EVERYONE } from "../../core/audience.ts";
import { TandemError } from "../../core/errors.ts";
import { pathSegment, textField } from "../../core/ports/vault.ts";
import { noteKey } from "../../core/ports/vaults.ts";
import { describeJob } from "../../vault/transfer/import-rules.ts";
import type { Found } from "./agents.ts";
import type { ImportRun } from "./import-run.ts";
import { agentOn } from "./old-agents.ts";

/** Job notes run where they are, so this reports on them. Only one whose id another job has is changed. */
export async function importJobs(run: ImportRun, { agents, vaults }: Found): Promise<void> {
  const channels = [...run.old.channels, ...(await run.channels.list())].map(({ name }) => name);
  for (const { name } of vaults.filter(({ notes, isAdded }) => !notes && !isAdded)) {
    const asks = ["would run once that vault can be read, and cannot be listed until then"];
    run.waiting.push({ kind: "job", name: `notes in the vault ${name}`, asks });
  }
  const running = new Set((await run.jobs.list(EVERYONE)).map(({ noteId }) => noteId));
  for (const { vault, channel, asked, jobId, ...note } of await namedJobs(run, vaults)) {
    const { id, path, metadata } = note;
    await run.importItem({
      what: `job ${path ?? id} in ${vault}`,
      exists: false,
      prepare() {
        const job = !running.has(noteKey(vault, id)) && describeJob({ ...note, content: note.content ?? "" });
        if (job) run.waiting.push({ ...job, name: jobId });
        if (channel && !agentOn(channel, agents) && !channels.includes(channel)) {
          throw new TandemError("not_found", `No agent is named ${channel}. It runs once there is one.`);
        }
        const state = textField(metadata, "enabled") === "false" ? "It stays paused." : "Its note goes on running it.";
        return jobId === asked ? state : `${state} Its id is ${jobId} now, since another job has ${asked}.`;
      },
      async write() {
        if (jobId !== asked)
          await run.vaults.get(vault).update(id, { metadata: { jobId }, force: true }, { kind: "other" });
        await run.vaults.caughtUp(vault);
        if ((await run.jobs.list(EVERYONE)).some(({ noteId }) => noteId === noteKey(vault, id))) return;
        throw new TandemError("invalid_schedule", `It is refused, and its note's "reason" says why. Mend it there.`);
      },
    });
  }
}

/** Each job with an id of its own. Those that get a new one come first, so that the old one is free for its keeper. */
async function namedJobs(run: ImportRun, vaults: Found["vaults"]) {
  const jobs = vaults.flatMap(
    ({ name, notes }) => notes?.jobs.toReversed().map((note) => ({ ...note, vault: name })) ?? [],
  );
  const theirs = new Set(jobs.map(({ vault, id }) => noteKey(vault, id)));
  const taken = new Set((await run.jobs.list(EVERYONE)).flatMap(({ id, noteId }) => (theirs.has(noteId) ? [] : id)));
  const named = jobs.map((job) => {
    const [asked = job.id, channel = ""] = [textField(job.metadata, "jobId"), textField(job.metadata, "agent")];
    const jobId = taken.has(asked) ? pathSegment(`${channel}-${asked}`).slice(0, 64) : asked;
    taken.add(jobId);
    return { ...job, channel, asked, jobId };
  });
  return named.sort((one, other) => Number(one.jobId === one.asked) - Number(other.jobId === other.asked));
}
