import { useNavigate, useParams } from "@tanstack/react-router";
import type { Def, DefToEdit } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Remark } from "../../ui/items.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { Loaded, Notice } from "../../ui/status.tsx";
import { AgentActions, AgentState } from "./agent-item.tsx";
import { AllowedTools, RefusedHosts } from "./grants.tsx";
import { Consequences } from "./leftovers.tsx";
import { McpServers } from "./mcp-servers.tsx";
import { Offers, ProjectTools } from "./own-setup.tsx";
import { PendingChanges } from "./pending-changes.tsx";
import { LIVE, nameOf } from "./queries.ts";
import { Schedules } from "./schedules.tsx";
import { Variables } from "./secrets.tsx";
import { SpecForm } from "./spec-form.tsx";

export function AgentPage() {
  const { noteId } = useParams({ from: "/agents/$noteId" });
  const query = useApi("/api/agent-defs/{noteId}", { path: { noteId }, ...LIVE });
  const def = query.data?.def;
  return (
    <Page
      title={def ? nameOf(def) : "Agent"}
      lead={
        def && (
          <span className="row">
            <AgentState def={def} /> {def.description}
          </span>
        )
      }
      actions={def && <AgentActions def={def} />}
    >
      <Loaded query={query}>{(editable) => <Agent key={noteId} {...editable} />}</Loaded>
    </Page>
  );
}

function Agent(editable: DefToEdit) {
  const { def, fields } = editable;
  const { name, inService } = def;
  return (
    <>
      {def.status === "error" && (
        <Notice tone="bad">
          <Remark text={def.reason} /> Until that is mended,{" "}
          {inService ? "the agent runs as it did before" : "the agent does not run"}.
        </Notice>
      )}
      {def.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      {def.status === "pending" && <PendingChanges def={def} />}
      {inService && <RefusedHosts def={def} />}
      {inService && <ProjectTools def={def} />}
      {inService && <Offers def={def} />}
      <SpecForm {...editable} />
      {inService && (
        <>
          <McpServers agent={name} />
          <Schedules agent={name} />
          <Card title="Secrets">
            <Variables agent={name} getsShared={def.spec?.sharedSecrets !== false} />
          </Card>
          <AllowedTools def={def} asks={fields.permissions === "ask"} />
        </>
      )}
      <DeleteAgent def={def} />
    </>
  );
}

function WhatGoes({ def }: { def: Def }) {
  const query = useApi("/api/agent-defs/{noteId}/belongings", { path: { noteId: def.noteId } });
  return (
    <div className="stack">
      <p>Its work stops, and its definition is deleted.</p>
      <Loaded query={query}>{({ belongings }) => <Consequences lines={belongings.consequences} />}</Loaded>
      <p>Its messages and its private folder stay. A new agent of this name gets neither.</p>
    </div>
  );
}

function DeleteAgent({ def }: { def: Def }) {
  const navigate = useNavigate();
  async function remove() {
    await api("DELETE", "/api/agent-defs/{noteId}", { path: { noteId: def.noteId } });
    await navigate({ to: "/agents", ignoreBlocker: true });
  }
  return (
    <div className="row">
      <ConfirmButton
        variant="danger"
        title={`Delete ${nameOf(def)}?`}
        detail={<WhatGoes def={def} />}
        confirm="Delete"
        action={remove}
      >
        Delete agent
      </ConfirmButton>
    </div>
  );
}
