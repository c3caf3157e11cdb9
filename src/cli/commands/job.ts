import { isDeepStrictEqual } from "node:util";
import type { Command } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { Schedule } from "../../core/job.ts";
import type { Waiting } from "../../core/ports/transfer.ts";
import { TAGS } from "../../core/ports/vault.ts";
import type { JobRun } from "../../http/api/shapes.ts";
import type { Job } from "../../schedules/job-rows.ts";
import { path } from "../client.ts";
import { confirm, print, printList, shownTime } from "../console.ts";
import type { Context } from "../context.ts";
import { listWaiting } from "../import-report.ts";

type Options = Schedule & {
  name?: string;
  subject?: string;
  deliverTo?: string;
  when?: string;
  person?: string;
  disabled?: boolean;
};

const nextRun = ({ nextRunAt }: Job) => (nextRunAt ? shownTime(nextRunAt) : "never");

/** What a job would do, in the words that an import lists it with. */
async function review({ client }: Context, id: string): Promise<Waiting[]> {
  const { describeJob } = await import("../../vault/transfer/import-rules.ts");
  const { message, channel, schedule, deliverTo, when } = (
    await client.call<{ job: Job }>("GET", path`/api/jobs/${id}`)
  ).job;
  const metadata = { jobId: id, channel, deliverTo, when, ...schedule };
  const job = describeJob({ tags: [TAGS.job], content: message, metadata });
  return job ? [job] : [];
}

export function addJobCommands(program: Command, context: Context): void {
  const job = program.command("job").description("send agents messages on a schedule");

  job
    .command("add")
    .description("add a job, or replace the one with this id")
    .argument("<id>")
    .argument("<agent>", "an agent or a channel")
    .argument("<message...>")
    .option("--name <name>", "what to call it in the web app")
    .option("--cron <pattern>", 'when to run, such as "0 9 * * mon-fri" or @daily')
    .option("--at <time>", "run once, such as 2027-03-05T09:00")
    .option("--tz <zone>", "such as Europe/Berlin; default: the daemon's")
    .option("--subject <subject>", "the thread, for a multi-threaded agent")
    .option("--deliver-to <channel>", "where the answer goes")
    .option("--when <command>", "run this in the agent's sandbox first, and go on only if it succeeds")
    .option("--person <name>", "for whom it runs; default: you")
    .option("--disabled", "store it without running it")
    .action(
      async (
        id: string,
        channel: string,
        words: string[],
        { name, subject, deliverTo, when, person, disabled, ...schedule }: Options,
      ) => {
        const draft = {
          id,
          name,
          channel,
          message: words.join(" "),
          schedule,
          subject,
          deliverTo,
          when,
          person,
          enabled: !disabled,
        };
        print(
          `Saved. Next run: ${nextRun((await context.client.call<{ job: Job }>("POST", "/api/jobs", draft)).job)}.`,
        );
      },
    );

  job
    .command("list")
    .description("list the jobs")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList((await context.client.call<{ jobs: Job[] }>("GET", "/api/jobs")).jobs, options, {
        ID: (listed) => listed.id,
        CHANNEL: (listed) => listed.channel,
        SCHEDULE: ({ schedule }) => Object.values(schedule).join(" "),
        NEXT: (listed) => (listed.awaitsOwner ? "when approved" : nextRun(listed)),
        LAST: (listed) => listed.lastStatus,
      });
    });

  const setEnabled = async (id: string, enabled: boolean) =>
    (await context.client.call<{ job: Job }>("PATCH", path`/api/jobs/${id}`, { enabled })).job;

  job
    .command("pause")
    .description("keep a job from running until it is resumed")
    .argument("<id>")
    .action(async (id: string) => {
      await setEnabled(id, false);
      print("Paused.");
    });

  job
    .command("resume")
    .description("start a paused job again")
    .argument("<id>")
    .action(async (id: string) => {
      if ((await context.client.call<{ job: Job }>("GET", path`/api/jobs/${id}`)).job.awaitsOwner)
        throw new TandemError(
          "conflict",
          `The job "${id}" came with an import. Review it with \`tandem job approve ${id}\`.`,
        );
      print(`Resumed. Next run: ${nextRun(await setEnabled(id, true))}.`);
    });

  job
    .command("runs")
    .description("list a job's latest runs")
    .argument("<id>")
    .option("--json")
    .action(async (id: string, options: { json?: boolean }) => {
      printList((await context.client.call<{ runs: JobRun[] }>("GET", path`/api/jobs/${id}/runs`)).runs, options, {
        MESSAGE: (run) => run.id,
        AT: ({ ts }) => shownTime(ts),
        STATE: ({ state }) => state,
        RESULT: ({ answer, reason, undelivered }) => reason ?? undelivered ?? answer?.preview,
      });
    });

  job
    .command("approve")
    .description("review and start a job that came with an import, or that is paused")
    .argument("<id>")
    .option("-y, --yes", "do not ask")
    .action(async (id: string, { yes }: { yes?: boolean }) => {
      const shown = await review(context, id);
      listWaiting("This would start:", shown);
      if (!yes) {
        if (!process.stdin.isTTY)
          throw new TandemError("invalid_request", "Nothing was started. Add --yes to start this.");
        if (!(await confirm("Start it?"))) return print("Nothing was started.");
        if (!isDeepStrictEqual(await review(context, id), shown))
          throw new TandemError("conflict", "The job has changed since you looked. Review it again.");
      }
      print(`Started. Next run: ${nextRun(await setEnabled(id, true))}.`);
    });

  job
    .command("run")
    .description("run a job now")
    .argument("<id>")
    .action(async (id: string) => {
      const { ok, messageId, status } = await context.client.call<{ ok: boolean; messageId?: string; status: string }>(
        "POST",
        path`/api/jobs/${id}/run`,
      );
      if (!ok) throw new TandemError("conflict", status.replace(/^error: /, ""));
      print(messageId ? `Queued. To follow it: \`tandem where ${messageId}\`.` : "Its command has found nothing new.");
    });

  job
    .command("rm")
    .description("delete a job")
    .argument("<id>")
    .action(async (id: string) => {
      await context.client.call("DELETE", path`/api/jobs/${id}`);
      print("Deleted.");
    });
}
