import "./agents.css";
import { useState } from "react";
import type { Job } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { ActionButton } from "../../ui/form.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items, Remark } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Loaded, Notice } from "../../ui/status.tsx";
import { RunsDialog } from "../schedules/runs.tsx";
import { useChannels, useJobs } from "./queries.ts";
import { withLabels } from "./reach-words.ts";
import { NextRuns, ScheduleDialog } from "./schedule-dialog.tsx";

export function Schedules({ agent }: { agent: string }) {
  const [editing, setEditing] = useState<{ job?: Job }>();
  const channels = useChannels().data?.channels.filter((channel) => channel.agent === agent);
  const isIts = ({ channel }: Job) => channel === agent || channels?.some(({ name }) => name === channel);
  return (
    <Card title="Schedules" actions={<Button onClick={() => setEditing({})}>Add a schedule</Button>}>
      <Loaded query={useJobs()}>
        {({ jobs }) => (
          <Items empty="None yet. A schedule sends the agent a message at set times. You can also ask it for one in the chat.">
            {jobs.filter(isIts).map((job) => (
              <JobItem key={job.id} job={job} onEdit={() => setEditing({ job })} />
            ))}
          </Items>
        )}
      </Loaded>
      {editing && <ScheduleDialog agent={agent} job={editing.job} onClose={() => setEditing(undefined)} />}
    </Card>
  );
}

/** A schedule outlives its channel, and an agent whose note disappears. */
export function StraySchedules() {
  const channels = useChannels().data?.channels;
  const isStray = ({ channel }: Job) => channels?.every(({ name, agent }) => name !== channel || !agent);
  const jobs = useJobs().data?.jobs.filter(isStray);
  if (!jobs?.length) return null;
  return (
    <Card title="Schedules that no agent answers">
      <Items>
        {jobs.map((job) => (
          <Item key={job.id} title={`${job.channel}: ${job.words}`} actions={<DeleteJob job={job} />}>
            <p className="whole-text">{job.message}</p>
          </Item>
        ))}
      </Items>
    </Card>
  );
}

/** For Home, where it is not plain whose job this is. */
export function ImportedJobItem({ job }: { job: Job }) {
  return (
    <Item
      title={
        <>
          <Badge tone="warn">Imported</Badge>A schedule for {job.channel} waits for you
        </>
      }
      actions={
        <>
          <ActionButton
            small
            action={() => api("PATCH", "/api/jobs/{id}", { path: { id: job.id }, body: { enabled: true } })}
          >
            Start
          </ActionButton>
          <DeleteJob job={job} />
        </>
      }
    >
      <p className="whole-text">{job.message}</p>
      <Condition job={job} />
      <p className="soft small">
        {job.words}. {job.deliverTo && `Answers in ${job.deliverTo}.`}
      </p>
    </Item>
  );
}

interface JobItemProps {
  job: Job;
  namesChannel?: boolean;
  /** Its agent is no longer shared with the reader, who can only delete it. */
  isLocked?: boolean;
  onEdit(): void;
}

export function JobItem({ job, namesChannel, isLocked, onEdit }: JobItemProps) {
  const { name, words, message, enabled, nextRuns, lastRunAt, lastStatus, deliverTo } = job;
  const failure = /^error: (.*)/s.exec(lastStatus ?? "")?.[1];
  return (
    <Item
      title={
        <>
          {name ?? words} {namesChannel && <Badge tone="info">{job.channel}</Badge>}
          {job.awaitsOwner ? <Badge tone="warn">Imported, waits for you</Badge> : !enabled && <Badge>Paused</Badge>}
          {failure ? <Badge tone="bad">Failed</Badge> : isDone(job) && <Badge tone="good">Done</Badge>}
        </>
      }
      actions={isLocked ? <DeleteJob job={job} /> : <JobActions job={job} onEdit={onEdit} />}
    >
      <p className={job.awaitsOwner ? "whole-text" : "job-message"}>{message}</p>
      <Condition job={job} />
      <p className="soft small">
        {name && `${words}. `}
        {enabled && !isDone(job) && <NextRuns runs={nextRuns.slice(0, 1)} />} {deliverTo && `Answers in ${deliverTo}.`}
      </p>
      {lastRunAt && failure && (
        <Notice tone="bad">
          Last run <Time at={lastRunAt} />: <Remark text={withLabels(failure)} />
        </Notice>
      )}
      {lastRunAt && !failure && (
        <p className="soft small">
          Last run <Time at={lastRunAt} />: {lastStatus === "queued" ? "not answered yet" : lastStatus}
        </p>
      )}
    </Item>
  );
}

/** A one-off that has had its run. */
const isDone = ({ schedule, lastRunAt, nextRuns, enabled }: Job) =>
  Boolean(schedule.at && lastRunAt && enabled) && nextRuns.length === 0;

function Condition({ job: { when } }: { job: Job }) {
  if (!when) return null;
  return (
    <p className="whole-text small">
      Only if this succeeds: <code>{when}</code>
    </p>
  );
}

function JobActions({ job, onEdit }: { job: Job; onEdit(): void }) {
  const { id, enabled } = job;
  const [showsRuns, setShowsRuns] = useState(false);
  return (
    <>
      {!job.awaitsOwner && (
        <ActionButton small action={() => api("POST", "/api/jobs/{id}/run", { path: { id } })}>
          Run now
        </ActionButton>
      )}
      {!isDone(job) && (
        <ActionButton
          small
          action={() => api("PATCH", "/api/jobs/{id}", { path: { id }, body: { enabled: !enabled } })}
        >
          {enabled ? "Pause" : job.awaitsOwner ? "Start" : "Resume"}
        </ActionButton>
      )}
      {job.lastRunAt && (
        <Button small onClick={() => setShowsRuns(true)}>
          Runs
        </Button>
      )}
      {showsRuns && <RunsDialog job={job} onClose={() => setShowsRuns(false)} />}
      <Button small onClick={onEdit}>
        Edit
      </Button>
      <DeleteJob job={job} />
    </>
  );
}

function DeleteJob({ job: { id, name, words } }: { job: Job }) {
  return (
    <ConfirmButton
      small
      title="Delete this schedule?"
      detail={name ? `${name}: ${words}` : words}
      confirm="Delete"
      action={() => api("DELETE", "/api/jobs/{id}", { path: { id } })}
    >
      Delete
    </ConfirmButton>
  );
}
