import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Fragment, useId, useState } from "react";
import type { Job } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { useMember } from "../../api/viewer.ts";
import { useChanges } from "../../ui/changes.ts";
import { Field } from "../../ui/field.tsx";
import { FormDialog, Select, VERBATIM } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Failure, Notice } from "../../ui/status.tsx";
import { useChannelNames } from "./queries.ts";
import { REPEATS, scheduleOf, timingOf, WEEKDAYS } from "./timing.ts";

interface ScheduleDialogProps {
  agent: string;
  /** Those that a new schedule may be for, if there is a choice. */
  agents?: string[];
  job?: Job;
  onClose(): void;
}

export function ScheduleDialog({ agent, agents = [], job, onClose }: ScheduleDialogProps) {
  const [channel, setChannel] = useState(agent);
  const zones = useId();
  const isMember = useMember() !== undefined;
  // Made once, so that saving again after a lost answer makes no second job.
  const [id] = useState(() => job?.id ?? `${agent.slice(0, 40)}-${Date.now().toString(36)}`);
  const what = useChanges({
    name: job?.name ?? "",
    message: job?.message ?? "",
    subject: job?.subject ?? "",
    deliverTo: job?.deliverTo ?? "",
    when: job?.when ?? "",
  });
  const when = useChanges(
    timingOf(job?.schedule ?? { cron: "0 9 * * *", tz: Intl.DateTimeFormat().resolvedOptions().timeZone }),
  );
  const { repeat } = when.values;
  const schedule = scheduleOf(when.values);

  function save() {
    const changed = Object.entries(what.changes).map(([key, value]) => [key, value || null]);
    if (!job)
      return api("POST", "/api/jobs", {
        body: { id, channel, schedule, ...what.changes, message: what.values.message },
      });
    return api("PATCH", "/api/jobs/{id}", {
      path: { id },
      body: { ...Object.fromEntries(changed), ...(when.isChanged && { schedule }) },
    });
  }

  return (
    <FormDialog title={job ? "Edit the schedule" : "Add a schedule"} submit="Save" action={save} onClose={onClose}>
      {!job && agents.length > 0 && (
        <Field label="Agent">
          <Select options={agents} value={channel} onChange={({ target }) => setChannel(target.value)} />
        </Field>
      )}
      <Field label="Message">
        <textarea required rows={3} placeholder="Sum up what is due today." {...what.bind("message")} />
      </Field>
      <Field label="Name">
        <input maxLength={200} placeholder="Optional" autoComplete="off" {...what.bind("name")} />
      </Field>
      <div className="columns">
        <Field label="Repeat">
          <Select options={REPEATS} {...when.bind("repeat")} />
        </Field>
        {repeat === "weekly" && (
          <Field label="Day">
            <Select options={WEEKDAYS} {...when.bind("weekday")} />
          </Field>
        )}
        {["daily", "weekdays", "weekly"].includes(repeat) && (
          <Field label="Time">
            <input required type="time" {...when.bind("time")} />
          </Field>
        )}
        {repeat === "once" && (
          <Field label="Day and time">
            {/* The picker cannot show a time that has an offset. */}
            <input
              required
              type={/(Z|[+-]\d\d:\d\d)$/.test(job?.schedule.at ?? "") ? "text" : "datetime-local"}
              {...when.bind("at")}
            />
          </Field>
        )}
        {repeat === "custom" && (
          <Field label="Pattern" hint="Minute, hour, day, month, weekday.">
            <input required {...VERBATIM} {...when.bind("cron")} />
          </Field>
        )}
        <Field label="Time zone">
          <input list={zones} placeholder="The machine’s" {...VERBATIM} {...when.bind("tz")} />
        </Field>
      </div>
      <datalist id={zones}>
        {Intl.supportedValuesOf("timeZone").map((zone) => (
          <option key={zone} value={zone} />
        ))}
      </datalist>
      {schedule.at !== "" && <Preview schedule={schedule} />}
      {!isMember && (
        <Field
          label="Only if this command succeeds"
          hint="It runs in the agent’s sandbox, at no cost. The agent gets its output. Exit with 1 for nothing new."
        >
          <textarea rows={2} {...VERBATIM} {...what.bind("when")} />
        </Field>
      )}
      <div className="columns">
        <Field label="Answer in">
          <Select options={useChannelNames()} none="Its own chat" {...what.bind("deliverTo")} />
        </Field>
        <Field label="Subject" hint="Names the thread, if the agent has several.">
          <input {...what.bind("subject")} />
        </Field>
      </div>
    </FormDialog>
  );
}

function Preview({ schedule }: Pick<Job, "schedule">) {
  const { data, error } = useQuery({
    queryKey: ["schedule preview", schedule],
    queryFn: () => api("POST", "/api/schedule-previews", { body: schedule }),
    placeholderData: keepPreviousData,
  });
  if (!data) return <Failure error={error} />;
  if (!data.nextRuns) return <Notice tone="warn">{data.problem}</Notice>;
  return (
    <Notice tone="good">
      {data.words}
      <p className="small">
        <NextRuns runs={data.nextRuns} />
      </p>
    </Notice>
  );
}

export function NextRuns({ runs }: { runs: string[] }) {
  if (runs.length === 0) return "No run is still to come.";
  return runs.map((run, index) => (
    <Fragment key={run}>
      {index === 0 ? "Next, in your time: " : " · "}
      <Time at={run} />
    </Fragment>
  ));
}
