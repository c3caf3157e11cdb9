import { Link } from "@tanstack/react-router";
import type { Def } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Item } from "../../ui/items.tsx";
import { Badge } from "../../ui/status.tsx";
import { SessionsLink } from "../sessions/link.tsx";
import { nameOf, useActivity, useApprovals, useChannels, useHolds } from "./queries.ts";

export function AgentItem({ def }: { def: Def }) {
  return (
    <Item
      title={
        <>
          <Link to="/agents/$noteId" params={{ noteId: def.noteId }}>
            {nameOf(def)}
          </Link>
          <AgentState def={def} />
          {def.vault !== "default" && <span className="soft small">in {def.vault}</span>}
        </>
      }
      actions={<AgentActions def={def} small />}
    >
      <p className="soft small">{def.description ?? def.systemPromptPreview}</p>
    </Item>
  );
}

/** `idle`, `working` or `queued:N`, and nothing for a definition that serves no agent. */
function useStatus({ name, inService }: Def): string | undefined {
  const status = useActivity().data?.agents.find((agent) => agent.name === name)?.status;
  return inService ? status : undefined;
}

export function AgentState({ def }: { def: Def }) {
  const status = useStatus(def);
  const channels = useChannels().data?.channels.filter(({ agent }) => agent === def.name);
  const isHeld = useHolds().data?.holds.some(({ channel }) => channels?.some(({ name }) => name === channel));
  const isAsking = useApprovals().data?.approvals.some(({ agent }) => agent === def.name);

  function activity() {
    if (!def.inService) return <Badge>Not in service</Badge>;
    if (status === undefined) return null;
    if (isAsking) return <Badge tone="warn">Waiting for you</Badge>;
    if (status === "working") return <Badge tone="info">Working</Badge>;
    if (isHeld) return <Badge tone="warn">Held</Badge>;
    return status === "idle" ? (
      <Badge tone="good">Ready</Badge>
    ) : (
      <Badge tone="info">{status.split(":")[1]} queued</Badge>
    );
  }
  return (
    <>
      {activity()}
      {def.status === "pending" && <Badge tone="warn">Change to review</Badge>}
      {def.status === "error" && <Badge tone="bad">Needs mending</Badge>}
    </>
  );
}

export function AgentActions({ def, small }: { def: Def; small?: boolean }) {
  const { name } = def;
  const status = useStatus(def);
  return (
    <>
      {status === "working" && (
        <ConfirmButton
          small={small}
          aria-label={`Stop ${name}`}
          title={`Stop ${name}?`}
          detail="The turns that are running end now. Messages that wait behind them still get their turn."
          confirm="Stop"
          action={() => api("POST", "/api/agents/{name}/stop", { path: { name } })}
        >
          Stop
        </ConfirmButton>
      )}
      {def.inService && (
        <SessionsLink channel={name} className={small ? "button small" : "button"} aria-label={`Sessions of ${name}`}>
          Sessions
        </SessionsLink>
      )}
      {def.inService && (
        <Link
          className={`button ${small ? "small" : "primary"}`}
          to="/chat/$channel"
          params={{ channel: name }}
          aria-label={`Chat with ${name}`}
        >
          Chat
        </Link>
      )}
    </>
  );
}
