import { Link } from "@tanstack/react-router";
import { createElement, type ReactNode } from "react";
import type { TimelineEntry } from "../../../../../src/core/events.ts";
import { Dialog } from "../../../ui/dialog.tsx";
import { formatCost, Time } from "../../../ui/format.tsx";
import { onScreen } from "../../../ui/on-screen.ts";
import { Loaded } from "../../../ui/status.tsx";
import { toolName } from "../../../ui/tool-input.tsx";
import { withLabels } from "../../agents/reach-words.ts";
import { useTimeline } from "./entries.ts";
import { STATES } from "./states.ts";

const APPROVALS = { pending: "Asked", allowed: "Allowed", denied: "Denied", expired: "Got no answer" };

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
              {timeline.map((entry, key) => createElement(Line, { key, entry, since: ts, onLeave: onClose }))}
            </ol>
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

function Line({ entry, since, onLeave }: { entry: TimelineEntry; since: string; onLeave(): void }) {
  const [what, detail] = describe(entry, onLeave);

  const seconds = (Date.parse(entry.at) - Date.parse(since)) / 1000;
  return (
    <li>
      <span className="soft small">{seconds < 600 ? `+${seconds.toFixed(1)} s` : <Time at={entry.at} />}</span>
      <div>
        {what}
        {detail && (
          <p className="soft small">
            {["state", "delivery", "warning"].includes(entry.kind) ? onScreen(detail) : detail}
          </p>
        )}
      </div>
    </li>
  );
}

function describe(entry: TimelineEntry, onLeave: () => void): [what: ReactNode, detail?: string] {
  switch (entry.kind) {
    case "accepted":
      return ["Accepted and stored"];
    case "state":
      return [
        STATES[entry.state].words + ((entry.attempt ?? 0) > 1 ? `, attempt ${entry.attempt}` : ""),
        withLabels(entry.reason ?? ""),
      ];
    case "tool":
      return [`Called ${toolName(entry.tool)}`, entry.input];
    case "tool_result":
      return [`${toolName(entry.tool ?? "The tool")} ${entry.ok ? "finished" : "failed"}`, entry.preview];
    case "approval":
      return [`${APPROVALS[entry.state]}: ${toolName(entry.tool)}`];
    case "refused":
      return [`Refused ${entry.target}`, withLabels(entry.reason)];
    case "handed_on":
      return [
        <Link
          key={entry.id}
          to="/chat/$channel"
          params={{ channel: entry.to }}
          search={{ message: entry.id }}
          onClick={onLeave}
        >
          Handed on to {entry.to}
        </Link>,
      ];
    case "reported_in":
      return ["Its subagent's result is in the reply to a later message"];
    case "delivery":
      if (entry.target.startsWith("vault:")) return [`${entry.error ? "Not saved" : "Saved"} as a note`, entry.error];
      return [`${entry.error ? "Not delivered" : "Delivered"} to ${entry.target}`, entry.error];
    case "unsent":
      return ["Said, and not sent", entry.text];
    case "warning":
      return ["Warning", entry.text];
  }
}
