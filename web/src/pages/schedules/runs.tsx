import { Link } from "@tanstack/react-router";
import { withoutShellCommands } from "../../../../src/core/commands.ts";
import type { Job, JobRun } from "../../../../src/http/api/shapes.ts";
import { useApi } from "../../api/hooks.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Time } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";
import { LIVE } from "../agents/queries.ts";
import { Reason } from "../chat/transcript/reason.tsx";
import { STATES } from "../chat/transcript/states.ts";

const NOT_DELIVERED = { words: "Not delivered", tone: "bad" } as const;

export function RunsDialog({ job: { id, name, when }, onClose }: { job: Job; onClose(): void }) {
  return (
    <Dialog title={name ? `Runs of ${name}` : "Runs"} onClose={onClose}>
      <Loaded query={useApi("/api/jobs/{id}/runs", { path: { id }, ...LIVE })}>
        {({ runs }) => (
          <Items empty={when ? "Its command has found nothing so far." : "It has not run yet."}>
            {runs.map((run) => (
              <Run key={run.id} {...run} />
            ))}
          </Items>
        )}
      </Loaded>
    </Dialog>
  );
}

function Run({ id, channel, threadId, ts, state = "queued", reason, why, answer, undelivered }: JobRun) {
  const { words, tone } = undelivered && state === "answered" ? NOT_DELIVERED : STATES[state];
  const shownIn = answer?.channel ?? channel;
  const search = { thread: shownIn === channel ? threadId : undefined, message: answer?.id ?? id };
  return (
    <Item
      title={
        <>
          <Time at={ts} /> <Badge tone={tone}>{words}</Badge>
        </>
      }
      actions={
        <Link className="button small" to="/chat/$channel" params={{ channel: shownIn }} search={search}>
          {answer ? "Open the answer" : "Open"}
        </Link>
      }
    >
      <div className="soft small">{reason ? <Reason {...{ reason, why, channel, threadId }} /> : answer?.preview}</div>
      {undelivered && <p className="small">{withoutShellCommands(undelivered)}</p>}
    </Item>
  );
}
