import { z } from "zod";
import { isGroup, only } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { Exclusively } from "../core/ports/cluster.ts";
import { mayWrite, type Tool } from "../core/tools.ts";
import { checkJobLimits } from "../schedules/job-limits.ts";
import type { Job } from "../schedules/job-rows.ts";
import { type Jobs, jobIdFor } from "../schedules/jobs.ts";
import type { Actions } from "../turns/actions.ts";
import { tool } from "./tool.ts";

export interface ScheduleToolsDeps {
  jobs: Jobs;
  exclusively: Exclusively;
}

/** Tools with which an agent plans work for itself. It sees and cancels only the jobs that it made for this audience. */
export function createScheduleTools({ jobs, exclusively }: ScheduleToolsDeps): (actions: Actions) => Tool[] {
  const shown = ({ id, message, schedule, nextRunAt, lastStatus }: Job) => ({
    id,
    message,
    ...schedule,
    nextRunAt,
    lastStatus,
  });

  return (actions) => {
    const { agent, audience, here } = actions;
    if (!mayWrite(agent.tools)) return [];
    const own = async () => (await jobs.list(only(audience))).filter((job) => job.madeBy === agent.definitionId);

    async function schedule(message: string, when: { cron?: string; at?: string; tz?: string }, key: string) {
      const id = jobIdFor(audience, `${agent.name.slice(0, 46)}-${key.slice(0, 10)}`);
      checkJobLimits("An agent", await own(), { id, schedule: when });
      // Without this, each one-off could schedule the next for ever.
      const { originId, hops } = when.at ? await actions.extendChain() : { originId: undefined, hops: 0 };
      const job = await jobs.save(
        {
          id,
          audience,
          person: isGroup(audience) ? here.person : undefined,
          message,
          schedule: when,
          enabled: true,
          channel: here.channel,
          threadId: here.threadId,
          madeBy: agent.definitionId,
          originId,
          hops,
        },
        { kind: "agent", agent: agent.name, messageId: here.messageId },
      );
      return shown(job);
    }

    return [
      tool({
        name: "schedule",
        description:
          "Has a message sent to you later, once (`at`) or again and again (`cron`). Your answer to it goes to this chat. Use it for reminders and recurring work.",
        input: z.object({
          message: z.string().describe("What you will be told then, such as: Remind them to call the dentist."),
          at: z.string().optional().describe("Such as 2027-03-05T09:00."),
          cron: z.string().optional().describe("Five fields, or @daily."),
          tz: z.string().optional().describe("An IANA zone. Default: the machine's."),
        }),
        // Counting and saving are two steps, so calls take turns or many at once would pass the cap.
        run: ({ message, ...when }) =>
          actions.withKey([message, when.cron, when.at, when.tz], (key) =>
            exclusively("schedule", () => schedule(message, when, key)),
          ),
      }),
      tool({
        name: "list-schedules",
        description: "Lists the jobs that you have scheduled and that are still to run.",
        input: z.object({}),
        run: async () => (await own()).filter((job) => job.nextRunAt).map(shown),
      }),
      tool({
        name: "cancel-schedule",
        description: "Removes a job that you have scheduled.",
        input: z.object({ id: z.string() }),
        async run({ id }) {
          const job = (await own()).find((one) => one.id === id);
          if (!job) throw new TandemError("not_found", `You have scheduled no job "${id}".`);
          await jobs.remove(job);
          return "Cancelled.";
        },
      }),
    ];
  };
}
