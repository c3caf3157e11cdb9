import { Link } from "@tanstack/react-router";
import { useState } from "react";
import type { RemovedAgent } from "../../../../src/core/belongings.ts";
import type { ListedFolder } from "../../../../src/core/ports/agent-folders.ts";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { formatBytes } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Badge, Loaded } from "../../ui/status.tsx";

export function Consequences({ lines }: { lines: string[] }) {
  if (lines.length === 0) return null;
  return (
    <ul className="consequences">
      {lines.map((line) => (
        <li key={line}>{line}</li>
      ))}
    </ul>
  );
}

export function RemovedAgents() {
  const agents = useApi("/api/removed-agents").data?.agents;
  if (!agents?.length) return null;
  return (
    <Card title="Removed agents">
      <Items>
        {agents.map((agent) => (
          <RemovedItem key={agent.name} {...agent} />
        ))}
      </Items>
    </Card>
  );
}

function RemovedItem({ name, belongings: { messages, consequences } }: RemovedAgent) {
  const isKept = consequences.length > 0;
  const actions = (
    <>
      {messages > 0 && (
        <Link className="button" to="/chat/$channel" params={{ channel: name }}>
          Read messages
        </Link>
      )}
      {isKept && (
        <ConfirmButton
          title={`Delete what is kept for ${name}?`}
          detail={<Consequences lines={consequences} />}
          confirm="Delete"
          action={() => api("DELETE", "/api/removed-agents/{name}", { path: { name } })}
        >
          Delete for good
        </ConfirmButton>
      )}
    </>
  );
  return (
    <Item title={name} actions={actions}>
      {isKept && <p className="soft">What it was given is kept in case its note comes back. No other agent gets it.</p>}
    </Item>
  );
}

/** Measuring them reads every folder, so it waits to be asked for. */
export function PrivateFolders() {
  const [isShown, setShown] = useState(false);
  return (
    <Card title="Private folders">
      <p className="soft">Each agent keeps its own files here. They stay when it is deleted.</p>
      {isShown ? (
        <FolderList />
      ) : (
        <div className="row">
          <Button onClick={() => setShown(true)}>Show folders</Button>
        </div>
      )}
    </Card>
  );
}

function FolderList() {
  return (
    <Loaded query={useApi("/api/agent-folders")}>
      {({ folders }) => (
        <Items empty="No agent has one yet.">
          {[...Map.groupBy(folders, ({ id }) => id)].map(([id, copies]) => (
            <FolderItem key={id} copies={copies} />
          ))}
        </Items>
      )}
    </Loaded>
  );
}

/** In a cluster, an agent has a folder on each node where it has run. */
function FolderItem({ copies }: { copies: ListedFolder[] }) {
  const [{ id, name, inService }] = copies as [ListedFolder];
  const size = formatBytes(copies.reduce((sum, { bytes }) => sum + bytes, 0));
  const remove = (
    <ConfirmButton
      title={`Delete the files of ${name}?`}
      detail={
        <div className="stack">
          <p>
            Its home and its private workspace, {size} in all, are deleted.{inService && " It goes on with empty ones."}
          </p>
          {copies.some(({ hasGit }) => hasGit) && <p>So are its git folders, with any commits that are only there.</p>}
        </div>
      }
      confirm="Delete"
      action={() => api("DELETE", "/api/agent-folders/{name}", { path: { name: id } })}
    >
      Delete files
    </ConfirmButton>
  );
  const title = (
    <>
      {name} {!inService && <Badge>Removed</Badge>}
    </>
  );
  return (
    <Item title={title} actions={remove}>
      {copies.map(({ node, path: where, bytes }) => (
        <p key={node ?? ""} className="soft folder-place">
          {formatBytes(bytes)} {node && `on ${node} `}in {where}
        </p>
      ))}
    </Item>
  );
}
