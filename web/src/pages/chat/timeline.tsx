import { createElement } from "react";
import { Dialog } from "../../ui/dialog.tsx";
import { formatCost, Time } from "../../ui/format.tsx";
import { Loaded } from "../../ui/status.tsx";
import { type Entry, useTimeline } from "./entries.ts";
import { STATES } from "./states.ts";

const APPROVALS = { pending: "Asked you", allowed: "Allowed", denied: "Denied", expired: "Got no answer" };

/** All that has happened to an inbound message. */
export function TimelineDialog({ id, onClose }: { id: string; onClose(): void }) {
  const query = useTimeline(id);
  return (
    <Dialog title="Timeline" onClose={onClose}>
      <Loaded query={query}>
        {({ message: { ts, usage }, timeline }) => (
          <>
            <p className="soft small">
              <Time at={ts} />
              {usage &&
                ` · ${usage.inputTokens.toLocaleString()} tokens in, ${usage.outputTokens.toLocaleString()} out · ${formatCost(usage.costUsd)}`}
            </p>
            <ol className="timeline plain-list">
              {timeline.map((entry, key) => createElement(Line, { key, entry, since: ts }))}
            </ol>
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

function Line({ entry, since }: { entry: Entry; since: string }) {
  const [what, detail] = describe(entry);
  const seconds = (Date.parse(entry.at) - Date.parse(since)) / 1000;
  return (
    <li>
      <span className="soft small">{seconds < 600 ? `+${seconds.toFixed(1)} s` : <Time at={entry.at} />}</span>
      <div>
        {what}
        {detail && <p className="soft small">{detail}</p>}
      </div>
    </li>
  );
}

function describe(entry: Entry): [what: string, detail?: string] {
  switch (entry.kind) {
    case "accepted":
      return ["Accepted and stored"];
    case "state":
      return [STATES[entry.state].words + ((entry.attempt ?? 0) > 1 ? `, attempt ${entry.attempt}` : ""), entry.reason];
    case "tool":
      return [`Called ${entry.tool}`, entry.input];
    case "tool_result":
      return [`${entry.tool ?? "The tool"} ${entry.ok ? "finished" : "failed"}`, entry.preview];
    case "approval":
      return [`${APPROVALS[entry.state]}: ${entry.tool}`];
    case "refused":
      return [`Refused ${entry.target}`, entry.reason];
    case "delivery":
      return [`${entry.error ? "Not delivered" : "Delivered"} to ${entry.target}`, entry.error];
    case "warning":
      return ["Warning", entry.text];
    default:
      return [entry.kind];
  }
}
