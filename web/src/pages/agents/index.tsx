import "./agents.css";
import { Link } from "@tanstack/react-router";
import { Items } from "../../ui/items.tsx";
import { Page } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/status.tsx";
import { AgentItem } from "./agent-item.tsx";
import { PrivateFolders, RemovedAgents } from "./leftovers.tsx";
import { useDefs } from "./queries.ts";
import { StraySchedules } from "./schedules.tsx";

export { AgentPage } from "./agent-page.tsx";
export { NewAgentPage } from "./new-agent.tsx";

export function AgentsPage() {
  return (
    <Page
      title="Agents"
      lead="Each works in a sandbox of its own, and reaches only what you grant."
      actions={
        <Link className="button primary" to="/agents/new">
          New agent
        </Link>
      }
    >
      <Loaded query={useDefs()}>
        {({ defs }) =>
          defs.length === 0 ? (
            <Empty title="No agents yet">Make one from a template, and it can answer at once.</Empty>
          ) : (
            <div className="card">
              <Items>
                {defs.map((def) => (
                  <AgentItem key={def.noteId} def={def} />
                ))}
              </Items>
            </div>
          )
        }
      </Loaded>
      <StraySchedules />
      <RemovedAgents />
      <PrivateFolders />
    </Page>
  );
}
