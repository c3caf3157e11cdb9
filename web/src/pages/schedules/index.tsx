import { useState } from "react";
import type { Job } from "../../../../src/http/api/shapes.ts";
import { useApi } from "../../api/hooks.ts";
import { ME } from "../../api/viewer.ts";
import { Button } from "../../ui/button.tsx";
import { Items } from "../../ui/items.tsx";
import { Page } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/status.tsx";
import { useJobs } from "../agents/queries.ts";
import { ScheduleDialog } from "../agents/schedule-dialog.tsx";
import { JobItem } from "../agents/schedules.tsx";

/** The reader's schedules with all their agents. */
export function SchedulesPage() {
  const [editing, setEditing] = useState<{ agent: string; job?: Job }>();
  const writable = useApi(ME).data?.channels.filter(({ canWrite }) => canWrite) ?? [];
  const agents = writable.flatMap(({ name, isBot }) => (isBot ? [] : name));
  const [first] = agents;
  return (
    <Page
      title="Schedules"
      lead="Each sends an agent a message for you at set times."
      actions={
        first && (
          <Button variant="primary" onClick={() => setEditing({ agent: first })}>
            Add a schedule
          </Button>
        )
      }
    >
      <Loaded query={useJobs()}>
        {({ jobs }) =>
          jobs.length === 0 ? (
            <Empty title="No schedules yet">
              {first ? "Add one, or ask an agent to remind you." : "You can add one once an agent is shared with you."}
            </Empty>
          ) : (
            <div className="card">
              <Items>
                {jobs.map((job) => (
                  <JobItem
                    key={job.id}
                    job={job}
                    namesChannel
                    isLocked={!writable.some(({ name }) => name === job.channel)}
                    onEdit={() => setEditing({ agent: job.channel, job })}
                  />
                ))}
              </Items>
            </div>
          )
        }
      </Loaded>
      {editing && <ScheduleDialog {...editing} agents={agents} onClose={() => setEditing(undefined)} />}
    </Page>
  );
}
